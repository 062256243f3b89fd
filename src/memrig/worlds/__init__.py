"""Generated 3D scenes with exact ground truth."""
