"""Kernels that are converted on the client, or hold a vendor's model, as a daemon's jobs."""

import numpy as np
import pytest

import dfe
from tests.support.daemons import Served
from tests.support.ghdl import entity, needs_ghdl
from tests.system.test_amaranth import Plain
from tests.system.test_vendor_cells import OWN, X, cells_kernel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("daemon"), "--boards", 1) as served:
        yield served.connect()


@needs_ghdl
def test_vhdl_runs_after_its_file_is_gone(client, tmp_path):
    source = tmp_path / "k.vhd"
    source.write_text(entity(ports="step : in natural := 5", body="m_data <= s_data + step;"))
    kernel = dfe.Kernel(source)
    source.unlink()
    assert client.submit(kernel, np.uint8([1, 2])).result().data.tolist() == [6, 7]


def test_an_amaranth_object_is_a_job(client):
    assert client.submit(Plain(-3), [1, -100]).result().data.tolist() == [-3, 300]


def test_a_vendors_cell_goes_with_its_model(client):
    job = client.submit(cells_kernel("ice40_cells"), X.astype(np.uint16))
    assert job.result().data.tolist() == OWN["ice40_cells"][2].tolist()
