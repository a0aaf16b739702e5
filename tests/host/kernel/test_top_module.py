"""Which module is the top, where several could be."""

import pytest

from dfe.errors import KernelError
from dfe.kernel import Kernel

PORTS = "(input in_valid, in_data, output out_valid, out_data)"


def files(folder, mark=""):
    texts = {
        "fft64.v": f"{mark} module fft {PORTS}; stage s(.*); endmodule",
        "stage.v": f"module stage {PORTS}; endmodule",
        "spare.v": f"module spare {PORTS}; endmodule",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [folder / name for name in texts]


def test_an_unused_module_is_not_the_top_for_being_named_like_its_file(tmp_path):
    with pytest.raises(KernelError, match="could be fft, spare"):
        Kernel(files(tmp_path))


def test_the_module_that_hls_marks_is_the_top(tmp_path):
    assert Kernel(files(tmp_path, '(* CORE_GENERATION_INFO="fft,hls_ip" *)')).top == "fft"
