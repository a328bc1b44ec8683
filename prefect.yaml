# Deploys one model to a process work pool: `prefect deploy --all`. For another model, set EVENHAND_CONFIG and run it
# again. Names and schedules come from the config. See docs/operations.md.
name: evenhand

build:
  - flows.deployments.describe:
      id: model
      config: configs/adult.yaml

pull: []  # workers have Evenhand installed, and see the config at the same path

definitions:
  work_pool: &work_pool
    name: evenhand
    job_variables:
      env:
        EVENHAND_HOME: "{{ model.home }}"  # a run's working directory is temporary
  this_model: &this_model
    prefect.resource.id: "{{ model.resource }}"

deployments:
  # No concurrency limit is needed: a lock in the flow keeps audits of one model apart, also those run by hand.
  - name: "{{ model.name }}"
    entrypoint: flows.audit.audit
    work_pool: *work_pool
    parameters:
      config: "{{ model.config }}"
    schedules:
      - cron: "{{ model.audit_schedule }}"
        active: "{{ model.audit_is_scheduled }}"
    triggers:
      - name: "{{ model.name }} on evenhand.data.arrived"
        expect: [evenhand.data.arrived]
        match: *this_model
        parameters:
          event: "{{ event.payload | tojson }}"  # as text, so that a malformed event makes a run that fails visibly
      - name: "{{ model.name }} on evenhand.audit.requested"  # sent on a breach, at most once per cool-down
        expect: [evenhand.audit.requested]
        match: *this_model
        parameters: {}

  - name: "{{ model.name }}"
    entrypoint: flows.promote.promote
    work_pool: *work_pool
    parameters:
      name: "{{ model.name }}"
      config: "{{ model.config }}"
    triggers:
      - name: "{{ model.name }} on evenhand.audit.passed"
        expect: [evenhand.audit.passed]
        match:
          <<: *this_model
          evenhand.origin: deployment  # a trial audit by hand must not reach production unasked
        parameters:
          run_id: "{{ event.payload.run_id | string }}"

  - name: "{{ model.name }}"
    entrypoint: flows.monitor.monitor
    work_pool: *work_pool
    parameters:
      config: "{{ model.config }}"
    schedules:
      - cron: "{{ model.monitor_schedule }}"
        active: "{{ model.monitor_is_scheduled }}"
