"""Drawing a workflow from its spec alone, as Mermaid, DOT or SVG."""
