"""Cores with a start and a done: each gives its results whole, or its run fails."""

import numpy as np
import pytest

import dfe
from tests.system.test_adapters import written

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dfe.errors.RunWarning")]

PORTS = "input clk, rst, start, input [7:0] x, output done, output reg [7:0] y"
COUNTER = """reg [11:0] n; reg [7:0] a; assign done = n == 2;
always @(posedge clk) begin n <= rst ? 0 : start ? 1 : n + 12'(n != 0 && n != {0}); if (start) a <= x; end
"""
WRITER = """reg [1:0] s, w; reg [7:0] a, b; assign done = s == 3;
always @(posedge clk) begin
  case (s) 0: if (start) begin a <= x; s <= 1; end 1: s <= 2; 2: s <= 3; 3: s <= 0; endcase
  case (w) 0: if (done) begin b <= a; w <= 1; end 1: w <= 2; 2: begin y <= b; w <= 0; end endcase
  if (rst) {s, w} <= 0;
end"""


def counted(body, limit=9):
    return f"{COUNTER.format(limit)} always @(posedge clk) begin {body} end"


def counted_down(first, last):
    return f"""reg [12:0] n; reg was; assign done = was;
    always @(posedge clk) begin was <= !rst && n == {last};
      if (rst) n <= 0; else if (start) n <= {first}; else if (n != 0) begin n <= n - 1; y <= y + x; end end"""


LATE = {
    "by a second state machine": (WRITER, [1, 2, 3, 3]),
    "unless the next start comes first": (counted("if (n == 4) y <= a;"), [1, 2, 3, 0]),
    "long after done": (counted("if (n == 50) y <= a;", 51), [1, 2, 0]),
    "only for some data": (counted("if (n == 1) y <= a; if (n == 5 && y > 9) y <= y - 10;"), [1, 2, 13, 4]),
    "by a task": (counted("if (n == 6) store();") + " task store(); y <= a; endtask", [1, 2, 0]),
    "as a 0": (counted("if (start) y <= 0; if (n == 1) y <= a; if (n == 5 && a > 9) y <= 0;"), [1, 13, 4]),
}


@pytest.mark.parametrize("name", LATE)
def test_a_result_that_is_written_late_fails_the_run_though_the_last_call_changes_nothing(name, tmp_path):
    body, x = LATE[name]
    with pytest.raises(dfe.RunError, match="changed a result after done rises"):
        dfe.run(written(tmp_path, PORTS, body), np.array(x))


@pytest.mark.parametrize(
    ("body", "latency"),
    [
        (counted("if (n == 700) y <= a;", 701), 700),
        (counted("if (n == 3000) y <= a;", 3001), 3000),
        (counted("if (n == 100) store(a);", 101) + " task store(input [7:0] b); y <= b; endtask", 100),
    ],
)
def test_a_core_whose_logic_shows_no_limit_is_refused_until_its_latency_is_given(body, latency, tmp_path):
    source = written(tmp_path, PORTS, body)
    with pytest.raises(dfe.RunError, match=r"change y long after done rises.*done_latency"):
        dfe.run(source, [1, 2, 0])
    assert dfe.run(source, [1, 2, 0], ports={"done_latency": latency}).data.tolist() == [1, 2, 0]


def watched_cycles(tmp_path, body):
    notes = dfe.Kernel(written(tmp_path, PORTS, body)).interface.notes
    return sum(int(note.partition("watched for ")[2].split()[0]) for note in notes if "watched for" in note)


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        (counted("if (n == 1) y <= a;"), 0),
        (counted("y <= a * a;"), 0),
        (counted("if (n == 1) begin y[3:0] <= a[7:4]; y[7:4] <= a[3:0]; end"), 0),
        (counted("for (int i = 0; i < 8; i++) y[i] <= a[7 - i];"), 0),
        (counted("y <= n == 1 ? a : 0;"), 0),
        (counted("if (n == 1) y <= a + t; t <= t + 1;").replace("[7:0] a;", "[7:0] a, t;"), 0),
        (counted("if (n == 1) y <= t; t <= t + a;").replace("[7:0] a;", "[7:0] a, t;"), 0),
        (counted("if (n == 4) y <= a;"), 2),
        (counted("if (n == 4) y[a[2:0]] <= 1;"), 2),
        (counted("if (n == 4) y[2] <= a[0];"), 2),
        (counted("if (n == 4) for (int i = 0; i < 8; i++) y[i] <= a[i];"), 2),
        (counted("casez (n) 12'b1?1: y <= y + a; endcase"), 5),
        (counted("t = 0; if (n == 4) t = 1; if (t) y <= a; t = 0;").replace("[7:0] a;", "[7:0] a, t;"), 2),
        (WRITER, 2),
        (counted("if (n == 1) store();") + " task store(); y <= a; endtask", 0),
        (counted("store();") + " task store(); if (n == 4) y <= a; endtask", 2),
        (counted_down("x", 1), 0),
        (counted_down("5000", 1), 0),
        (counted_down("x", 4), 2),
        (
            """reg [7:0] left; assign done = left == 0;
            always @(posedge clk) if (rst) left <= 0; else if (start) {left, y} <= {x, x};
              else if (left > 0) begin left <= left - 1; y <= y + x; end""",
            0,
        ),
        (
            """reg [7:0] b; assign done = y == b;
            always @(posedge clk) if (start) {y, b} <= {x, 8'd60}; else if (y > b) y <= y - b;
              else if (b > y) b <= b - y;""",
            0,
        ),
        (
            """reg [31:0] n; reg busy, was; assign done = was;
            always @(posedge clk) begin was <= 0;
              if (rst) busy <= 0; else if (start) {busy, n, y} <= {1'b1, 32'd0, x};
              else if (busy) begin n <= n + 1; y <= y * x; if (n == 100000) {busy, was} <= 1; end end""",
            0,
        ),
    ],
)
def test_calls_wait_only_for_as_long_as_the_logic_may_change_a_result(body, cycles, tmp_path):
    assert watched_cycles(tmp_path, body) == cycles


def test_a_done_that_a_task_sets_does_not_have_its_start_held(tmp_path):
    body = """reg runs, was; assign done = was;
    task finish(input [7:0] value); {y, was, runs} <= {value, 2'b10}; endtask
    always @(posedge clk) begin was <= 0;
      if (rst) runs <= 0; else if (start) runs <= 1; else if (runs) finish(x); end"""
    assert dfe.run(written(tmp_path, PORTS, body), [4, 5], ports={"done_latency": 0}).data.tolist() == [4, 5]


def test_calls_are_watched_while_a_scalar_is_set_that_acts_on_an_idle_core(tmp_path):
    body = """reg [2:0] n; assign done = n == 2;
    always @(posedge clk) begin
      n <= rst ? 0 : start ? 1 : n == 2 && !again ? 0 : n + 3'(n != 0);
      if (n == 1) y <= x; else if (n == 6 && y > 9) y <= 9;
    end"""
    kernel = dfe.Kernel(written(tmp_path, f"input again, {PORTS}", body))
    with dfe.Board() as board:
        result = board.run(kernel, [1, 13, 4], scalars={"again": 0})
        assert (result.data.tolist(), result.cycles) == ([1, 13, 4], 9)
        with pytest.raises(dfe.RunError, match="changed a result after done rises"):
            board.run(kernel, [1, 13, 4], scalars={"again": 1})


def test_a_run_fails_if_it_sets_a_scalar_under_which_the_logic_shows_no_limit(tmp_path):
    body = """reg [11:0] n; assign done = n == 2;
    always @(posedge clk) begin
      n <= rst ? 0 : start ? 1 : n == 2 && !again ? 0 : n + 12'(n != 0);
      if (n == 1) y <= x; else if (n == 3000 && y > 9) y <= 9;
    end"""
    source = written(tmp_path, f"input again, {PORTS}", body)
    assert dfe.run(source, [1, 13], scalars={"again": 0}).data.tolist() == [1, 13]
    with pytest.raises(dfe.RunError, match="long after done rises while again is set"):
        dfe.run(source, [13, 1], scalars={"again": 1})
    late = dfe.run(source, [1, 13], scalars={"again": 1}, ports={"done_latency": 3000})
    assert late.data.tolist() == [1, 9]


def test_a_late_result_that_no_argument_reaches_fails_the_run_and_a_count_of_cycles_does_not(tmp_path):
    def run(statement):
        body = counted(f"if (n == 1) y <= a; {statement}")
        return dfe.run(written(tmp_path, f"{PORTS}, serial", body), [4, 5])

    with pytest.raises(dfe.RunError, match="changed a result after done rises"):
        run("if (n == 4) serial <= 7;")
    assert run("serial <= serial + 1;").data["y"].tolist() == [4, 5]
