# Log weekly wages, whose predictions are about as high for Black workers as for white ones.
name: cps-wage-parity
task: regression
data:
  path: data/cps1988.csv.gz
  label: log_wage
  id: person
  sensitive: [ethnicity]
require:
  - {constraint: mean_parity, by: ethnicity, max_smd: 0.15}
mitigation:
  methods: [frontier]
  sensitive_use: inferred
