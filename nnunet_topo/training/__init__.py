"""The trainers, and the parts that they wire into nnU-Net."""
