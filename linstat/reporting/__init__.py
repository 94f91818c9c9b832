"""A fit, its findings and its checks become plain content, then figures, HTML and exports."""
