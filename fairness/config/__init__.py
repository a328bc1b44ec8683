"""The audit's config: what it may hold (`schema`) and how a file becomes one (`loading`)."""
