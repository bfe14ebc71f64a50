"""Classifying any pictures, by the method of Simonyan and Zisserman (2014), and building on the result."""
