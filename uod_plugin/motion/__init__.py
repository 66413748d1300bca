"""What a scene looks like without the animals that pass through it: arrays in, arrays out."""
