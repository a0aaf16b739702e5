// The SHA-256 digest of each frame (FIPS 180-4), in a frame of one beat, first byte lowest.
// Pads the message itself. Gathers a block while it hashes the one before: 65 cycles for 64 bytes.
`default_nettype none

module dfe_sha256 (
    input  wire          clk,
    input  wire          rst,

    input  wire  [7:0]   s_axis_tdata,
    input  wire          s_axis_tlast,
    input  wire          s_axis_tvalid,
    output logic         s_axis_tready,

    output logic [255:0] m_axis_tdata,
    output logic         m_axis_tlast,
    output logic         m_axis_tvalid,
    input  wire          m_axis_tready
);
  typedef logic [31:0] word_t;
  typedef struct packed {word_t a, b, c, d, e, f, g, h;} state_t;

  localparam state_t INITIAL_HASH = {
      32'h6a09e667, 32'hbb67ae85, 32'h3c6ef372, 32'ha54ff53a,
      32'h510e527f, 32'h9b05688c, 32'h1f83d9ab, 32'h5be0cd19
  };
  localparam word_t K[64] = '{
      32'h428a2f98, 32'h71374491, 32'hb5c0fbcf, 32'he9b5dba5,
      32'h3956c25b, 32'h59f111f1, 32'h923f82a4, 32'hab1c5ed5,
      32'hd807aa98, 32'h12835b01, 32'h243185be, 32'h550c7dc3,
      32'h72be5d74, 32'h80deb1fe, 32'h9bdc06a7, 32'hc19bf174,
      32'he49b69c1, 32'hefbe4786, 32'h0fc19dc6, 32'h240ca1cc,
      32'h2de92c6f, 32'h4a7484aa, 32'h5cb0a9dc, 32'h76f988da,
      32'h983e5152, 32'ha831c66d, 32'hb00327c8, 32'hbf597fc7,
      32'hc6e00bf3, 32'hd5a79147, 32'h06ca6351, 32'h14292967,
      32'h27b70a85, 32'h2e1b2138, 32'h4d2c6dfc, 32'h53380d13,
      32'h650a7354, 32'h766a0abb, 32'h81c2c92e, 32'h92722c85,
      32'ha2bfe8a1, 32'ha81a664b, 32'hc24b8b70, 32'hc76c51a3,
      32'hd192e819, 32'hd6990624, 32'hf40e3585, 32'h106aa070,
      32'h19a4c116, 32'h1e376c08, 32'h2748774c, 32'h34b0bcb5,
      32'h391c0cb3, 32'h4ed8aa4a, 32'h5b9cca4f, 32'h682e6ff3,
      32'h748f82ee, 32'h78a5636f, 32'h84c87814, 32'h8cc70208,
      32'h90befffa, 32'ha4506ceb, 32'hbef9a3f7, 32'hc67178f2
  };

  function automatic word_t rotr(input word_t x, input int bits);
    return x >> bits | x << 32 - bits;
  endfunction

  // Gathering: the message, a marker, zeros, and its length in bits as the last eight bytes of a block.
  typedef enum logic [1:0] {MESSAGE, MARKER, ZEROS, LENGTH} part_t;

  part_t        part;
  logic [511:0] block;  // first byte highest
  logic [5:0]   position;
  logic [63:0]  length_bits;
  logic [7:0]   next_byte;
  logic         block_is_full, block_is_final, start;

  wire room   = !block_is_full || start;
  wire gather = room && (part != MESSAGE || s_axis_tvalid);

  assign s_axis_tready = room && part == MESSAGE;

  always_comb begin
    unique case (part)
      MESSAGE: next_byte = s_axis_tdata;
      MARKER:  next_byte = 8'h80;
      ZEROS:   next_byte = 8'h00;
      LENGTH:  next_byte = length_bits[63:56];
    endcase
  end

  always_ff @(posedge clk) begin
    if (room) block_is_full <= gather && &position;
    if (gather) begin
      block          <= {block[503:0], next_byte};
      block_is_final <= part == LENGTH;
      position       <= position + 1'b1;
      unique case (part)
        MESSAGE: begin
          length_bits <= length_bits + 64'd8;
          if (s_axis_tlast) part <= MARKER;
        end
        MARKER, ZEROS: part <= position == 6'd55 ? LENGTH : ZEROS;
        LENGTH: begin
          length_bits <= length_bits << 8;  // which leaves zero for the next frame
          if (&position) part <= MESSAGE;
        end
      endcase
    end
    if (rst) begin
      part <= MESSAGE;
      {position, length_bits, block_is_full} <= '0;
    end
  end

  // Hashing: 64 rounds, then a cycle that adds their result to the hash and can start the next block.
  typedef enum logic [1:0] {IDLE, ROUNDS, FINISH} phase_t;

  phase_t       phase;
  logic [5:0]   round;
  logic         ends_frame;
  word_t [15:0] w;  // the message schedule: this round's word at 15, later ones below
  state_t       hash, s, sum;

  word_t t1, t2, next_w;

  always_comb begin
    t1 = s.h + (rotr(s.e, 6) ^ rotr(s.e, 11) ^ rotr(s.e, 25)) + (s.e & s.f ^ ~s.e & s.g) + K[round] + w[15];
    t2 = (rotr(s.a, 2) ^ rotr(s.a, 13) ^ rotr(s.a, 22)) + (s.a & s.b ^ s.a & s.c ^ s.b & s.c);
    next_w = w[15] + (rotr(w[14], 7) ^ rotr(w[14], 18) ^ w[14] >> 3)
           + w[6] + (rotr(w[1], 17) ^ rotr(w[1], 19) ^ w[1] >> 10);
    for (int i = 0; i < 8; i++) sum[32*i+:32] = hash[32*i+:32] + s[32*i+:32];
  end

  wire finish = phase == FINISH && !(ends_frame && m_axis_tvalid);

  assign start        = block_is_full && (phase == IDLE || finish);
  assign m_axis_tlast = 1'b1;

  always_ff @(posedge clk) begin
    if (m_axis_tready) m_axis_tvalid <= 1'b0;
    if (phase == ROUNDS) begin
      s     <= {t1 + t2, s.a, s.b, s.c, s.d + t1, s.e, s.f, s.g};
      w     <= {w[14:0], next_w};
      round <= round + 1'b1;
      if (&round) phase <= FINISH;
    end
    if (finish) begin
      hash  <= ends_frame ? INITIAL_HASH : sum;
      s     <= ends_frame ? INITIAL_HASH : sum;
      phase <= IDLE;
      if (ends_frame) begin
        m_axis_tdata  <= {<<8{sum}};
        m_axis_tvalid <= 1'b1;
      end
    end
    if (start) begin
      w          <= block;
      ends_frame <= block_is_final;
      phase      <= ROUNDS;
    end
    if (rst) begin
      hash  <= INITIAL_HASH;
      s     <= INITIAL_HASH;
      phase <= IDLE;
      {round, m_axis_tvalid} <= '0;
    end
  end
endmodule

`default_nettype wire
