"""Training samples that teach a detector to work at other sites: arrays in, arrays out."""
