"""What a method does on a given design. Studies return data and draw nothing."""
