"""Models as files and networks: loading, export, quantisation, and the inputs that a model asks for."""
