"""What any program needs: files, workers, text and network guards. It knows nothing of faces."""
