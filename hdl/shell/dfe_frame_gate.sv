// Keeps gaps out of frames, for an input that cannot say when it is ready. A frame may start once its end
// is in the FIFO, and then nothing stops it. One too long for that starts when the FIFO is half full, and
// pauses while the slot is `crowded`. A burst that the sender pushed counts as a frame.
`default_nettype none

module dfe_frame_gate #(
    parameter int DEPTH = 512
) (
    input  wire  clk,
    input  wire  rst,
    input  wire  end_written,
    input  wire  end_read,
    input  wire  half_full,
    input  wire  beat,
    input  wire  crowded,
    output logic open
);
  localparam int BITS = $clog2(DEPTH) + 1;

  logic [BITS-1:0] ends;
  logic in_frame, is_whole;

  assign open = in_frame ? is_whole || !crowded : !crowded && (ends != 0 || half_full);

  always_ff @(posedge clk) begin
    if (end_written != end_read) ends <= ends + {{BITS - 1{end_read}}, 1'b1};
    if (beat) in_frame <= !end_read;
    if (!in_frame) is_whole <= ends != 0;
    if (rst) begin
      ends <= '0;
      in_frame <= 1'b0;
    end
  end
endmodule

`default_nettype wire
