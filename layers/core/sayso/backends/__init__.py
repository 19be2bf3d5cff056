"""What Sayso needs from the machine that it runs on: AWS, or a laptop."""
