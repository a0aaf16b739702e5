"""A peer on loopback that only acknowledges, each datagram as a board does. Prints its port."""

import socket
import struct

from dfe.protocol.frame import FRAME_HEADER, SEQUENCE_BITS

FRONT = struct.Struct("<III")
MASK = (1 << SEQUENCE_BITS) - 1
ACK, ATTEMPT, WANTED_ATTEMPT = map(FRAME_HEADER.shift, ("ack", "attempt", "wanted_attempt"))

own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("127.0.0.1", 0))
print(own.getsockname()[1], flush=True)
data, host = own.recvfrom(2048)
own.connect(host)
ack = attempt = 0
while len(data) >= FRONT.size:
    envelope, serial, header = FRONT.unpack_from(data)
    if header >> ATTEMPT & 1 == attempt:
        if header & MASK == ack:
            ack = ack + (len(data) - FRONT.size) // 4 & MASK
        else:
            attempt ^= 1
    own.send(FRONT.pack(envelope, serial, ack << ACK | attempt << WANTED_ATTEMPT))
    data = own.recv(2048)
