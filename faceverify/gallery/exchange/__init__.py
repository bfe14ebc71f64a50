"""What leaves a gallery or comes into it: exports, and names in XMP sidecars."""
