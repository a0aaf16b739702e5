"""Three distributed applications, each on the hosts alone and with work done in the network."""
