"""Board memory: buffers, their places on a board, and the transfers to and from them."""
