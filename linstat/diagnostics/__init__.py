"""A fit becomes findings, a file a question. `questions` lists them, and `finding` holds an answer.

The other files serve the questions or the report.

- Rows and sums: `examination` (the sample), `totals` (the one pass), `groups` (rows that matter together).
- Curves: `candidates` (what a formula may lack), `additions` (what that would do), `smoothing`.
- Prediction: `validation`, `scores`.
- Remedies and messages: `commands`, `formulas`, `wording`.
- For the report alone: `views`, `classical`.
"""
