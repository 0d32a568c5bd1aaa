"""The small languages inside a workflow: tags, expr, `when`, `depends`, sprig and JSONPath."""
