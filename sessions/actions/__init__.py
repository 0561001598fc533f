"""What a Session's calls do: each joins the pure packages to storage, for one kind of call."""
