# Prometheus alert rules for Agent-Reach. Every API process gives the same figures, hence max().
groups:
  - name: agent-reach
    rules:
      - alert: ReachDown
        expr: absent(reach_backlog)
        for: 2m
        labels: {severity: page}
        annotations: {summary: No Agent-Reach process can be scraped.}

      - alert: ReachStalled
        expr: max(reach_overdue) > 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: Reaches are late for their next step. Check Temporal and the workers.}

      - alert: ReachSuccessRateLow
        expr: max(reach_success_rate) < 0.95 and max(increase(reach_accepted_total[15m])) >= 20
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Only {{ $value | humanizePercentage }} of recent reaches were sent."}

      - alert: ReachProviderCut
        expr: max by (provider) (reach_provider_cut) == 1
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.provider }} is cut off after too many failures."}

      - alert: ReachDeliverySlow
        expr: |
          histogram_quantile(0.95,
            max by (channel, le) (rate(reach_delivery_delay_seconds_bucket[15m]))) > 300
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "One in twenty on {{ $labels.channel }} takes over five minutes."}

      - alert: ReachDeadLetters
        expr: max(reach_dead_letters) + max(reach_inbound_dead_letters) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "{{ $value }} dead letters wait to be replayed or dismissed."}

      - alert: ReachUnknownOutcomes
        expr: max(increase(reach_unknown_outcomes_total[1h])) > 0
        labels: {severity: ticket}
        annotations: {summary: Some messages may or may not have been sent.}

      - alert: ReachBacklogGrowing
        expr: max(reach_backlog) > 1000 and max(deriv(reach_backlog[15m])) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "{{ $value }} reaches are open, and the number is rising."}

      - alert: ReachIntakeRefused
        expr: max by (entrance) (rate(reach_refused_intake_total[5m])) > 1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Requests keep being refused at the {{ $labels.entrance }}."}

      - alert: ReachFiguresStale
        expr: max(reach_tally_lag_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The counts are behind, so the rate and delay alerts cannot fire."}
