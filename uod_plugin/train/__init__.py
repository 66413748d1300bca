"""Training and validation: the trainer, the validator, their datasets, devices and starting weights."""
