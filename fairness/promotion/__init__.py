"""From audits to the model in service.

- `champion`: set an earlier model against a challenger on the same test rows.
- `compliance`: whether an audited winner keeps to today's config.
- `rules`: when a challenger becomes the champion.
- `provenance`: which of two audits had the older data, and whether a batch was trained on.
- `history`: the audits of one name side by side.
"""
