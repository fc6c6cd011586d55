"""What all the algorithms share: compiling kernels, threads, and set operations on arrays."""
