// A usual test bench on a kernel alone: `bench IN OUT`. It calls `eval` at each edge, sends one frame that is
// already in memory, and prints the seconds that its loop took.
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <vector>

#include "Vtop.h"

int main(int, char** argv) {
  Vtop top;
  std::vector<std::remove_reference_t<decltype(top.s_axis_tdata)>> in;
  std::vector<std::remove_reference_t<decltype(top.m_axis_tdata)>> out;
  in.resize(std::filesystem::file_size(argv[1]) / sizeof in[0]);
  if (fread(in.data(), sizeof in[0], in.size(), fopen(argv[1], "rb")) != in.size()) return 1;
  if (sizeof out[0] <= 8) out.reserve(in.size());

  top.rst = 1;
  for (int edge = 0; edge < 32; edge++) {
    top.clk = edge & 1;
    top.eval();
  }
  top.rst = 0;
  top.m_axis_tready = 1;
#ifdef KEEP
  top.s_axis_tkeep = KEEP;
#endif

  const auto start = std::chrono::steady_clock::now();
  size_t sent = 0;
  for (bool has_ended = false; !has_ended;) {
    top.s_axis_tvalid = sent < in.size();
    top.s_axis_tlast = sent == in.size() - 1;
    if (top.s_axis_tvalid) top.s_axis_tdata = in[sent];
    top.clk = 0;
    top.eval();
    sent += top.s_axis_tvalid && top.s_axis_tready;
    if (top.m_axis_tvalid) {
      out.push_back(top.m_axis_tdata);
      has_ended = top.m_axis_tlast;
    }
    top.clk = 1;
    top.eval();
  }
  printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  fwrite(out.data(), sizeof out[0], out.size(), fopen(argv[2], "wb"));
}
