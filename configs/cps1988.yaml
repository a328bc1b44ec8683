# Log weekly wages, predicted well enough for part-time workers too.
name: cps-wages
task: regression
data:
  path: data/cps1988.csv.gz
  label: log_wage
  id: person
  sensitive: [parttime, ethnicity]
model:
  kind: gradient_boosting
require:
  - {constraint: bounded_group_loss, by: parttime, loss: squared, max_loss: 0.7}
mitigation:
  methods: [frontier, exponentiated_gradient]
  sensitive_use: training
