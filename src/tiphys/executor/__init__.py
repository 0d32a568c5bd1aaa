"""What runs beside or as a step: staging, collecting, and the templates with no container."""
