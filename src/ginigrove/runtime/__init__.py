"""What every layer needs: errors, messages, files, threads and compiled kernels."""
