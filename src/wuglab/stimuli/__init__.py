"""From a feature vector to the picture that participants see."""
