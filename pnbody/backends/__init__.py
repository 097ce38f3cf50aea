"""The CPU back end: compiling, SIMD vectors, threads and the kernel cache. It knows no physics."""
