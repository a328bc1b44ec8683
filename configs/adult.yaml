# Who earns over $50K, with men and women selected at nearly the same rate.
name: adult-income
task: classification
data:
  path: data/adult.csv.gz
  label: income
  positive: ">50K"
  sensitive: [sex, race]
  drop: [fnlwgt]              # a survey weight, not a fact about the person
model:
  kind: gradient_boosting
require:
  - {constraint: demographic_parity, by: sex, max_gap: 0.05}
mitigation:
  methods: [frontier, reweighing, exponentiated_gradient]
  sensitive_use: inferred
operations:                   # for `evenhand serve` and prefect.yaml
  audit_schedule: "0 3 * * 1"
  monitor_schedule: "0 6 * * *"
  monitor_data: data/adult.csv.gz   # stands in for your latest batch
