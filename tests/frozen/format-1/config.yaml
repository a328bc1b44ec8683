# Made-up data, from tests/samples.py.
name: frozen-loans
data:
  path: loans.csv.gz
  label: approved
  positive: yes
  id: person
  sensitive: [sex, region]
model:
  kind: gradient_boosting
  params: {max_iter: 4, max_depth: 3, learning_rate: 0.5}
require:
  - {constraint: demographic_parity, by: sex, max_gap: 0.25}
mitigation:
  methods: [frontier]
  sensitive_use: inferred
