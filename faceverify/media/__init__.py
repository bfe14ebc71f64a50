"""What a file holds: photos, raw files, video, dates and face tags; and finding such files in folders."""
