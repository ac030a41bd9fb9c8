"""PDFs: title, text, Markdown and links, read by PDFium in a process that can be stopped."""
