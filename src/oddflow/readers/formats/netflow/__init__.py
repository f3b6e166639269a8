"""What NetFlow, IPFIX and sFlow collectors print."""
