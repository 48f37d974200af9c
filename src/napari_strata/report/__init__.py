"""What leaves the program: colours, figures, tables, the HTML report and the script."""
