"""Arrays only: the rows, their reduction, and the working problem that both wings solve."""
