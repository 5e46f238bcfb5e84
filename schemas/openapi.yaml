components:
  schemas:
    AcceptedEvents:
      additionalProperties: false
      properties:
        accepted:
          description: Repeats included. The ledger drops those.
          format: int64
          type: integer
        unmetered:
          description: The first 100 of their types that no meter reads. Such events are stored all the same.
          items:
            type: string
          type: array
      required:
        - accepted
        - unmetered
      type: object
    Account:
      additionalProperties: false
      properties:
        anchor:
          description: Absent when periods start on the 1st.
          type: string
        created:
          format: date-time
          type: string
        history:
          description: Every version, oldest first. Only a get of one account has it.
          items:
            $ref: "#/components/schemas/Terms"
          type:
            - array
            - "null"
        id:
          type: string
        overrides:
          additionalProperties:
            type: string
          type: object
        plan:
          type: string
        since:
          format: date-time
          type: string
        timezone:
          type: string
      required:
        - id
        - created
        - since
        - plan
        - timezone
        - overrides
      type: object
    AccountImport:
      additionalProperties: false
      properties:
        accounts:
          items:
            $ref: "#/components/schemas/AccountRow"
          type: array
      required:
        - accounts
      type: object
    AccountPage:
      additionalProperties: false
      properties:
        accounts:
          items:
            $ref: "#/components/schemas/Account"
          type: array
        next:
          description: Absent on the last page.
          type: string
      required:
        - accounts
      type: object
    AccountPatch:
      additionalProperties: false
      properties:
        anchor:
          description: Periods start on this date's day of the month. At first the 1st.
          examples:
            - "2026-01-31"
          minLength: 1
          type: string
        overrides:
          additionalProperties:
            description: A whole number, as a number or a decimal string, or null.
          description: Numbers for limits, by name. Null removes one; those left out stay.
          type: object
        plan:
          description: A new account needs one, unless the policy has only one.
          minLength: 1
          type: string
        timezone:
          description: An IANA name. At first UTC.
          examples:
            - Europe/Paris
          minLength: 1
          type: string
      type: object
    AccountQuota:
      additionalProperties: false
      properties:
        account:
          type: string
        keys_left_out:
          description: Keys beyond the first 100. Ask for one with key.
          format: int64
          type: integer
        limits:
          items:
            $ref: "#/components/schemas/Standing"
          type: array
        plan:
          type: string
        time:
          format: date-time
          type: string
      required:
        - account
        - plan
        - time
        - limits
      type: object
    AccountRow:
      additionalProperties: false
      properties:
        anchor:
          description: Periods start on this date's day of the month. At first the 1st.
          examples:
            - "2026-01-31"
          minLength: 1
          type: string
        id:
          type: string
        overrides:
          additionalProperties:
            description: A whole number, as a number or a decimal string, or null.
          description: Numbers for limits, by name. Null removes one; those left out stay.
          type: object
        plan:
          description: A new account needs one, unless the policy has only one.
          minLength: 1
          type: string
        timezone:
          description: An IANA name. At first UTC.
          examples:
            - Europe/Paris
          minLength: 1
          type: string
      required:
        - id
      type: object
    AppliedPolicy:
      additionalProperties: false
      properties:
        changed:
          description: False when the same text was already in force.
          type: boolean
        since:
          format: date-time
          type: string
        version:
          format: int64
          type: integer
      required:
        - version
        - since
        - changed
      type: object
    Balance:
      additionalProperties: false
      properties:
        added:
          type: string
        balance:
          description: Negative if a cost that was known only afterwards is owed.
          type: string
        meter:
          type: string
        spent:
          description: When the account's plan spends them.
          enum:
            - never
            - after_quota
            - always
            - before_bill
          type: string
        used:
          description: With what requests in flight hold.
          type: string
      required:
        - meter
        - added
        - used
        - balance
        - spent
      type: object
    Bill:
      additionalProperties: false
      properties:
        account:
          description: Absent in a total.
          type: string
        billed:
          description: Under the policy of the time.
          type: string
        change:
          type: string
        currency:
          type: string
        would_bill:
          description: Under the proposed policy, for the requests that it would admit.
          type: string
      required:
        - currency
        - billed
        - would_bill
        - change
      type: object
    CheckRequest:
      additionalProperties: false
      properties:
        body:
          description: The request's body, as text. Needed for a limit by JSON field and, without cu, for a JSON-RPC route.
          type: string
        cu:
          description: The cost, in place of the route's.
          format: int64
          minimum: 0
          type: integer
        headers:
          additionalProperties:
            type: string
          description: The request's headers. Needed for a limit by header.
          type: object
        host:
          description: Needed if a route names a host.
          type: string
        ip:
          description: The client's address.
          type: string
        key:
          description: The key's secret. Without it, the policy looks in headers and path.
          type: string
        method:
          description: Needed if a route names a method.
          type: string
        path:
          description: The path and query as the client sent them. Needed if the policy has routes.
          type: string
        person:
          description: The end user's id.
          type: string
        settle:
          description: Leave the request open until /v1/settle. Otherwise it is metered at once.
          type: boolean
        settle_within:
          description: "Seconds until an unsettled request is recorded as it stands. It implies settle. Default: 60."
          format: int64
          maximum: 3600
          minimum: 1
          type: integer
      type: object
    CheckResponse:
      additionalProperties: false
      properties:
        account:
          type: string
        key_id:
          type: string
        ticket:
          description: For /v1/settle on this enforcer. An exempt route gives none.
          type: string
      type: object
    CounterDifference:
      additionalProperties: false
      properties:
        account:
          type: string
        expected:
          description: What gives such a difference with no fault.
          type: string
        key:
          type: string
        ledger:
          type: string
        limit:
          type: string
        live:
          type: string
      required:
        - account
        - limit
        - live
        - ledger
      type: object
    Credits:
      additionalProperties: false
      properties:
        account:
          type: string
        balances:
          items:
            $ref: "#/components/schemas/Balance"
          type: array
        top_ups:
          description: Oldest first.
          items:
            $ref: "#/components/schemas/TopUp"
          type: array
      required:
        - account
        - balances
        - top_ups
      type: object
    Customer:
      additionalProperties: false
      properties:
        account:
          type: string
        created:
          format: date-time
          type: string
        expires:
          description: When the link ends.
          format: date-time
          type: string
        meters:
          description: Those that /v1/me/usage takes.
          items:
            type: string
          type: array
        plan:
          description: Absent if the account is not registered.
          type: string
        timezone:
          type: string
      required:
        - account
        - timezone
        - meters
      type: object
    Edge:
      additionalProperties: false
      properties:
        away:
          description: It cannot hear the reconciler, and follows on_outage.
          type: boolean
        id:
          type: string
        silence:
          description: Seconds since its last report. Absent if it has sent this reconciler none.
          type: string
      required:
        - id
        - away
      type: object
    ErrorDetail:
      additionalProperties: false
      properties:
        location:
          description: Where the error occurred, e.g. 'body.items[3].tags' or 'path.thing-id'
          type: string
        message:
          description: Error message text
          type: string
        value:
          description: The value at the given location
      type: object
    ErrorModel:
      additionalProperties: false
      properties:
        detail:
          description: A human-readable explanation specific to this occurrence of the problem.
          examples:
            - Property foo is required but is missing.
          type: string
        errors:
          description: Optional list of individual error details
          items:
            $ref: "#/components/schemas/ErrorDetail"
          type:
            - array
            - "null"
        instance:
          description: A URI reference that identifies the specific occurrence of the problem.
          examples:
            - https://example.com/error-log/abc123
          format: uri
          type: string
        status:
          description: HTTP status code
          examples:
            - 400
          format: int64
          type: integer
        title:
          description: A short, human-readable summary of the problem type. This value should not change between occurrences of the error.
          examples:
            - Bad Request
          type: string
        type:
          default: about:blank
          description: A URI reference to human-readable documentation for the error.
          examples:
            - https://example.com/errors/example
          format: uri
          type: string
      type: object
    Failure:
      additionalProperties: false
      properties:
        attempts:
          format: int64
          type: integer
        body:
          description: What was sent.
        cause:
          description: Why the last attempt failed.
          type: string
        id:
          type: string
        time:
          description: Of the last attempt.
          format: date-time
          type: string
        type:
          type: string
      required:
        - id
        - type
        - body
      type: object
    Findings:
      additionalProperties: false
      properties:
        counters:
          items:
            $ref: "#/components/schemas/CounterDifference"
          type:
            - array
            - "null"
        counters_busy:
          description: In use and ahead of the ledger, as requests in flight leave a counter. They are not too low, nor too high by more than some seconds of their use.
          format: int64
          type: integer
        counters_compared:
          format: int64
          type: integer
        counters_expired:
          description: Not compared, since their first events are past retention.
          format: int64
          type: integer
        mended:
          description: The counters that a rebuild set to the ledger.
          items:
            $ref: "#/components/schemas/CounterDifference"
          type:
            - array
            - "null"
        rollups:
          description: "The rows that differ from the raw events: up to 1,000 for each table and meter."
          items:
            type: string
          type:
            - array
            - "null"
        set_aside:
          description: The latest messages that could not be read.
          items:
            $ref: "#/components/schemas/SetAsideMessage"
          type:
            - array
            - "null"
        set_aside_total:
          format: int64
          minimum: 0
          type: integer
      required:
        - set_aside_total
        - counters_compared
        - counters_busy
        - counters_expired
      type: object
    Imported:
      additionalProperties: false
      properties:
        changed:
          format: int64
          type: integer
        unchanged:
          format: int64
          type: integer
      required:
        - changed
        - unchanged
      type: object
    IssuedKey:
      additionalProperties: false
      properties:
        account:
          type: string
        created:
          format: date-time
          type: string
        ends:
          description: When it was revoked, or when its grace period ends.
          format: date-time
          type: string
        id:
          type: string
        secret:
          type: string
        status:
          enum:
            - active
            - expiring
            - expired
            - revoked
          type: string
        subject:
          description: "What per-key limits count by: the id of the first key in a line of rotations."
          type: string
      required:
        - secret
        - id
        - account
        - subject
        - status
        - created
      type: object
    Key:
      additionalProperties: false
      properties:
        account:
          type: string
        created:
          format: date-time
          type: string
        ends:
          description: When it was revoked, or when its grace period ends.
          format: date-time
          type: string
        id:
          type: string
        status:
          enum:
            - active
            - expiring
            - expired
            - revoked
          type: string
        subject:
          description: "What per-key limits count by: the id of the first key in a line of rotations."
          type: string
      required:
        - id
        - account
        - subject
        - status
        - created
      type: object
    KeyImport:
      additionalProperties: false
      properties:
        keys:
          items:
            $ref: "#/components/schemas/NewKey"
          type: array
      required:
        - keys
      type: object
    KeyPage:
      additionalProperties: false
      properties:
        keys:
          items:
            $ref: "#/components/schemas/Key"
          type: array
        next:
          description: Absent on the last page.
          type: string
      required:
        - keys
      type: object
    Line:
      additionalProperties: false
      properties:
        amount:
          type: string
        billed:
          description: "Of an adjustment: what its period had been billed."
          type: string
        currency:
          type: string
        description:
          type: string
        end:
          format: date-time
          type: string
        included:
          type: string
        kind:
          enum:
            - base
            - usage
            - adjustment
            - unpriced
            - prepaid
          type: string
        meter:
          type: string
        period:
          description: The statement's, or the one that an adjustment corrects.
          type: string
        plan:
          type: string
        prepaid:
          description: The part of quantity that credits paid for. The tiers price the rest.
          type: string
        quantity:
          type: string
        query:
          description: The API call that gives quantity.
          type: string
        recomputed:
          description: "Of an adjustment: its period's lines as they are now."
          items:
            $ref: "#/components/schemas/Line"
          type:
            - array
            - "null"
        share:
          description: The part of a whole period that the line covers, if not all.
          type: string
        start:
          format: date-time
          type: string
        tiers:
          items:
            $ref: "#/components/schemas/Step"
          type:
            - array
            - "null"
      required:
        - kind
        - description
        - period
        - start
        - end
        - amount
      type: object
    Link:
      additionalProperties: false
      properties:
        account:
          type: string
        expires:
          format: date-time
          type: string
        path:
          description: What follows the address at which customers reach this program.
          type: string
        registered:
          description: An account that is not registered may still have usage.
          type: boolean
        token:
          description: The bearer token for /v1/me, which is also in path.
          type: string
      required:
        - account
        - registered
        - path
        - token
        - expires
      type: object
    Login:
      additionalProperties: false
      properties:
        token:
          description: The admin token or the read token.
          type: string
      required:
        - token
      type: object
    MeterInfo:
      additionalProperties: false
      properties:
        aggregate:
          type: string
        dimensions:
          items:
            type: string
          type: array
        event:
          description: The type that it reads. A built-in meter has none.
          type: string
        field:
          type: string
        name:
          type: string
      required:
        - name
        - dimensions
      type: object
    MeterList:
      additionalProperties: false
      properties:
        meters:
          items:
            $ref: "#/components/schemas/MeterInfo"
          type: array
        unmetered:
          items:
            $ref: "#/components/schemas/UnmeteredType"
          type: array
      required:
        - meters
        - unmetered
      type: object
    NearQuotas:
      additionalProperties: false
      properties:
        quotas:
          description: The fullest first.
          items:
            $ref: "#/components/schemas/Standing"
          type: array
        time:
          format: date-time
          type: string
        total:
          description: How many there are, with those beyond limit.
          format: int64
          type: integer
      required:
        - time
        - quotas
        - total
      type: object
    NewKey:
      additionalProperties: false
      properties:
        account:
          type: string
        secret:
          description: Printable ASCII without spaces. Generated when left out, except in an import.
          minLength: 1
          type: string
      required:
        - account
      type: object
    NewLink:
      additionalProperties: false
      properties:
        expires_in:
          description: At first 24h, and 2160h (90 days) at most.
          examples:
            - 1h
          type: string
      type: object
    NewTopUp:
      additionalProperties: false
      properties:
        amount:
          description: A whole number above 0, as a number or a decimal string.
        id:
          description: Your name for the top-up, such as the payment's id. The same one again adds nothing.
          type: string
        meter:
          examples:
            - cu
          type: string
      required:
        - id
        - meter
        - amount
      type: object
    NewVoid:
      additionalProperties: false
      properties:
        account:
          description: With from and to, the usage to cancel. Events that arrive after the void still count.
          maxLength: 200
          type: string
        from:
          format: date-time
          type: string
        id:
          maxLength: 512
          type: string
        reason:
          maxLength: 1000
          minLength: 1
          type: string
        source:
          description: With id, the outside event to cancel.
          maxLength: 512
          type: string
        to:
          description: Excluded.
          format: date-time
          type: string
        type:
          description: Narrows a range to events of one type. The edge's own have the type request.
          maxLength: 512
          type: string
        void_id:
          description: "A void is applied once for each void_id. Default: a hash of the other fields."
          maxLength: 200
          type: string
      required:
        - reason
      type: object
    Outcome:
      additionalProperties: false
      properties:
        account:
          description: Empty for requests with no key.
          type: string
        first_newly_refused:
          format: date-time
          type: string
        limits:
          description: In order of name.
          items:
            $ref: "#/components/schemas/Refusals"
          type: array
        newly_admitted:
          description: Really refused, and admitted by the proposed policy.
          format: int64
          type: integer
        newly_refused:
          description: Really admitted, and refused by the proposed policy.
          format: int64
          type: integer
        refused:
          description: Really refused.
          format: int64
          type: integer
        requests:
          description: Admitted or refused. Rejected requests are not replayed.
          format: int64
          type: integer
        would_refuse:
          description: Refused by the proposed policy.
          format: int64
          type: integer
      required:
        - account
        - limits
        - requests
        - refused
        - would_refuse
        - newly_refused
        - newly_admitted
      type: object
    Pipeline:
      additionalProperties: false
      properties:
        edges:
          items:
            $ref: "#/components/schemas/Edge"
          type: array
        log_lag:
          description: Batches in the log that the ledger lacks.
          type: string
        outside_lag:
          description: Messages of outside events and voids that the ledger lacks.
          type: string
        reconciler:
          description: Whether one is active. Without it there is no list of edges.
          type: boolean
      required:
        - reconciler
        - edges
        - log_lag
        - outside_lag
      type: object
    Plan:
      additionalProperties: false
      properties:
        limits:
          description: "What an account on it can override: its own limits, then the routes'."
          items:
            $ref: "#/components/schemas/PlanLimit"
          type: array
        name:
          type: string
      required:
        - name
        - limits
      type: object
    PlanLimit:
      additionalProperties: false
      properties:
        max:
          type: string
        name:
          type: string
        per:
          type: string
        unit:
          type: string
      required:
        - name
        - unit
        - max
      type: object
    PlanList:
      additionalProperties: false
      properties:
        plans:
          items:
            $ref: "#/components/schemas/Plan"
          type: array
      required:
        - plans
      type: object
    PushFinding:
      additionalProperties: false
      properties:
        account:
          type: string
        cause:
          enum:
            - too_old
            - no_customer
            - fraction
            - refused
            - uncertain
            - surplus
          type: string
        detail:
          type: string
        end:
          format: date-time
          type: string
        meter:
          type: string
        quantity:
          description: Negative where Stripe has too much.
          type: string
        start:
          format: date-time
          type: string
      required:
        - cause
        - account
        - meter
        - start
        - end
        - quantity
        - detail
      type: object
    PushReport:
      additionalProperties: false
      properties:
        dry_run:
          type: boolean
        events:
          description: The first 1,000.
          items:
            $ref: "#/components/schemas/PushedEvent"
          type: array
        findings:
          description: The first 1,000.
          items:
            $ref: "#/components/schemas/PushFinding"
          type: array
        more:
          description: "The push ran out of time: call again to go on."
          type: boolean
        sent:
          description: Meter events.
          format: int64
          type: integer
        unsent:
          description: "Findings: usage that Stripe lacks."
          format: int64
          type: integer
      required:
        - dry_run
        - sent
        - unsent
        - events
        - findings
        - more
      type: object
    PushedEvent:
      additionalProperties: false
      properties:
        account:
          type: string
        customer:
          type: string
        event_name:
          type: string
        identifier:
          type: string
        timestamp:
          format: date-time
          type: string
        value:
          type: string
      required:
        - account
        - customer
        - event_name
        - timestamp
        - value
        - identifier
      type: object
    Refusals:
      additionalProperties: false
      properties:
        name:
          type: string
        refused:
          format: int64
          type: integer
        would_refuse:
          format: int64
          type: integer
        would_shadow:
          description: What it would mark, as a shadow limit of the proposed policy.
          format: int64
          type: integer
      required:
        - name
        - refused
        - would_refuse
        - would_shadow
      type: object
    ReplayLine:
      additionalProperties: false
      properties:
        error:
          type: string
        progress:
          $ref: "#/components/schemas/ReplayProgress"
        report:
          $ref: "#/components/schemas/Report"
      type: object
    ReplayProgress:
      additionalProperties: false
      properties:
        done:
          format: int64
          minimum: 0
          type: integer
        total:
          format: int64
          minimum: 0
          type: integer
      required:
        - done
        - total
      type: object
    Report:
      additionalProperties: false
      properties:
        accounts:
          description: Those with any refusal, the most newly refused first.
          items:
            $ref: "#/components/schemas/Outcome"
          type: array
        bill_totals:
          description: Of all accounts, for each currency.
          items:
            $ref: "#/components/schemas/Bill"
          type: array
        bills:
          description: Those that change, by currency, the largest change first.
          items:
            $ref: "#/components/schemas/Bill"
          type: array
        caveats:
          description: What this replay could not know.
          items:
            type: string
          type: array
        from:
          format: date-time
          type: string
        newly_admitted:
          description: Really refused, and admitted by the proposed policy.
          format: int64
          type: integer
        newly_refused:
          description: Really admitted, and refused by the proposed policy.
          format: int64
          type: integer
        refused:
          description: Really refused.
          format: int64
          type: integer
        requests:
          description: Admitted or refused. Rejected requests are not replayed.
          format: int64
          type: integer
        to:
          format: date-time
          type: string
        warmed_from:
          description: Where reading began, so that counters hold the use from before the range.
          format: date-time
          type: string
        would_refuse:
          description: Refused by the proposed policy.
          format: int64
          type: integer
      required:
        - from
        - to
        - warmed_from
        - accounts
        - bills
        - bill_totals
        - caveats
        - requests
        - refused
        - would_refuse
        - newly_refused
        - newly_admitted
      type: object
    Request:
      additionalProperties: false
      properties:
        account:
          type: string
        call:
          description: The JSON-RPC method, batch or other.
          type: string
        cu:
          description: What was billed.
          type: string
        duration:
          description: In seconds.
          type: string
        fields:
          additionalProperties:
            type: string
          description: Those of Weir-Cost.
          type: object
        id:
          description: What the client got in Weir-Request-Id. An admitted request has none.
          type: string
        key:
          type: string
        limit:
          description: The limit that refused it.
          type: string
        method:
          type: string
        outcome:
          enum:
            - admitted
            - refused
            - rejected
            - continued
          type: string
        plan:
          type: string
        route:
          type: string
        shadow:
          description: The shadow limits that would have.
          items:
            type: string
          type:
            - array
            - "null"
        status:
          format: int64
          type: integer
        time:
          format: date-time
          type: string
        voided:
          type: boolean
        why:
          description: What happened, in words.
          type: string
      required:
        - time
        - method
        - outcome
        - status
        - cu
        - duration
        - why
      type: object
    RequestPage:
      additionalProperties: false
      properties:
        next:
          description: Absent on the last page.
          type: string
        requests:
          description: Newest first.
          items:
            $ref: "#/components/schemas/Request"
          type: array
      required:
        - requests
      type: object
    Rotation:
      additionalProperties: false
      properties:
        grace:
          description: How long the old key keeps working. By default it is revoked at once.
          examples:
            - 24h
          type: string
        secret:
          description: Generated when left out.
          minLength: 1
          type: string
      type: object
    Session:
      additionalProperties: false
      properties:
        expires:
          format: date-time
          type: string
        proof:
          description: Send it in the Weir-Session header, with the cookie.
          type: string
        role:
          enum:
            - admin
            - read
          type: string
      required:
        - role
        - expires
        - proof
      type: object
    SetAsideMessage:
      additionalProperties: false
      properties:
        cause:
          type: string
        seq:
          description: Its place in its stream.
          format: int64
          minimum: 0
          type: integer
        time:
          format: date-time
          type: string
      required:
        - seq
        - time
        - cause
      type: object
    SettleRequest:
      additionalProperties: false
      properties:
        cost:
          description: A Weir-Cost value, whose fields meters can read.
          type: string
        cu:
          description: "The true cost. Default: what the check reserved."
          format: int64
          minimum: 0
          type: integer
        status:
          description: "The response's status. Default: 200."
          format: int64
          maximum: 599
          minimum: 100
          type: integer
        ticket:
          type: string
      required:
        - ticket
      type: object
    Stage:
      additionalProperties: false
      properties:
        done:
          format: int64
          minimum: 0
          type: integer
        name:
          type: string
        total:
          format: int64
          minimum: 0
          type: integer
      required:
        - name
      type: object
    Standing:
      additionalProperties: false
      properties:
        account:
          type: string
        by:
          items:
            type: string
          type: array
        key:
          description: The key's id, if the limit counts by key.
          type: string
        limit:
          description: With the account's override. For a bucket, what it holds.
          type: string
        name:
          type: string
        per:
          description: day, month or a duration.
          type: string
        remaining:
          type: string
        reset:
          description: The end of a quota's period, or when remaining next rises.
          format: date-time
          type: string
        runs_out:
          description: When a quota will be used up at its pace so far. Absent if it will last.
          format: date-time
          type: string
        shadow:
          type: boolean
        share:
          description: used as a part of limit, to four places.
          type: string
        unit:
          description: requests, cu, concurrent or a meter's name.
          type: string
        used:
          description: Absent if the limit counts by something else than account and key.
          type: string
      required:
        - account
        - name
        - unit
        - by
        - limit
      type: object
    Statement:
      additionalProperties: false
      properties:
        account:
          type: string
        closed_at:
          format: date-time
          type: string
        currency:
          description: That of the period's last price. Empty if nothing is priced.
          type: string
        end:
          format: date-time
          type: string
        lines:
          items:
            $ref: "#/components/schemas/Line"
          type: array
        other_totals:
          additionalProperties:
            type: string
          description: What is owed besides in other currencies, after a change of currency.
          type: object
        period:
          description: The month it starts in, as 2026-06. A second period that starts in one month is 2026-06.2.
          type: string
        start:
          format: date-time
          type: string
        status:
          description: An open statement is a preview. A closed one never changes.
          enum:
            - open
            - closed
          type: string
        total:
          description: The sum of the lines in currency.
          type: string
      required:
        - account
        - period
        - status
        - start
        - end
        - currency
        - lines
        - total
      type: object
    Step:
      additionalProperties: false
      properties:
        amount:
          description: Not rounded.
          type: string
        flat:
          type: string
        quantity:
          description: Units or, with size, packages.
          type: string
        size:
          type: string
        unit:
          type: string
        up_to:
          type: string
      required:
        - quantity
        - unit
        - amount
      type: object
    Terms:
      additionalProperties: false
      properties:
        anchor:
          description: Absent when periods start on the 1st.
          type: string
        overrides:
          additionalProperties:
            type: string
          type: object
        plan:
          type: string
        since:
          format: date-time
          type: string
        timezone:
          type: string
      required:
        - since
        - plan
        - timezone
        - overrides
      type: object
    TopUp:
      additionalProperties: false
      properties:
        amount:
          type: string
        id:
          type: string
        meter:
          type: string
        time:
          format: date-time
          type: string
      required:
        - id
        - meter
        - amount
        - time
      type: object
    UnmeteredType:
      additionalProperties: false
      properties:
        events:
          description: How many are stored.
          type: string
        type:
          type: string
      required:
        - type
        - events
      type: object
    UpkeepLine:
      additionalProperties: false
      properties:
        error:
          type: string
        findings:
          $ref: "#/components/schemas/Findings"
        progress:
          $ref: "#/components/schemas/Stage"
      type: object
    UpkeepOptions:
      additionalProperties: false
      properties:
        wait_seconds:
          default: 60
          description: How long a request may be in flight.
          format: int64
          maximum: 86400
          minimum: 1
          type: integer
      type: object
    Usage:
      additionalProperties: false
      properties:
        next:
          description: Given as after, it brings the next page.
          type: string
        rows:
          items:
            $ref: "#/components/schemas/UsageRow"
          type: array
      required:
        - rows
      type: object
    UsageRow:
      additionalProperties: false
      properties:
        end:
          format: date-time
          type: string
        group:
          additionalProperties:
            type: string
          description: A value for each dimension of group_by.
          type: object
        start:
          format: date-time
          type: string
        value:
          description: An exact decimal.
          type: string
      required:
        - start
        - end
        - group
        - value
      type: object
    Void:
      additionalProperties: false
      properties:
        account:
          description: With from and to, the usage to cancel. Events that arrive after the void still count.
          maxLength: 200
          type: string
        events:
          description: How many events it cancelled that no earlier void had.
          format: int64
          minimum: 0
          type: integer
        from:
          format: date-time
          type: string
        id:
          maxLength: 512
          type: string
        made:
          format: date-time
          type: string
        pending:
          description: "With status 202: the void is durable, and will be applied."
          type: boolean
        reason:
          maxLength: 1000
          minLength: 1
          type: string
        source:
          description: With id, the outside event to cancel.
          maxLength: 512
          type: string
        to:
          description: Excluded.
          format: date-time
          type: string
        type:
          description: Narrows a range to events of one type. The edge's own have the type request.
          maxLength: 512
          type: string
        void_id:
          description: "A void is applied once for each void_id. Default: a hash of the other fields."
          maxLength: 200
          type: string
      required:
        - events
        - reason
      type: object
    VoidPage:
      additionalProperties: false
      properties:
        next:
          type: string
        voids:
          items:
            $ref: "#/components/schemas/Void"
          type: array
      required:
        - voids
      type: object
    Webhooks:
      additionalProperties: false
      properties:
        failed:
          description: Those given up in the last 90 days, oldest first.
          items:
            $ref: "#/components/schemas/Failure"
          type: array
        next:
          description: Absent on the last page.
          format: int64
          minimum: 0
          type: integer
        waiting:
          description: How many are yet to be sent, or wait for a retry.
          format: int64
          minimum: 0
          type: integer
      required:
        - waiting
        - failed
      type: object
  securitySchemes:
    adminToken:
      scheme: bearer
      type: http
    checkToken:
      description: WEIR_CHECK_TOKEN. If that is unset, these calls are served only on loopback.
      in: header
      name: Weir-Token
      type: apiKey
    keyOrLink:
      scheme: bearer
      type: http
    readToken:
      scheme: bearer
      type: http
info:
  description: Rate limits, quotas and usage billing for APIs.
  title: Weir
  version: "1"
openapi: 3.1.0
paths:
  /v1/accounts:
    get:
      operationId: list-accounts
      parameters:
        - description: The previous page's next.
          explode: false
          in: query
          name: after
          schema:
            description: The previous page's next.
            type: string
        - explode: false
          in: query
          name: limit
          schema:
            default: 1000
            format: int64
            maximum: 10000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AccountPage"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List accounts in order of id
      tags:
        - accounts
  /v1/accounts/import:
    post:
      description: Every row is checked before any is stored. It is safe to send again.
      operationId: import-accounts
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/AccountImport"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Imported"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Import accounts
      tags:
        - accounts
  /v1/accounts/{id}:
    get:
      operationId: get-account
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Account"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Get an account and its history
      tags:
        - accounts
    put:
      description: Omitted fields keep their values. A new zone or anchor starts with the next period.
      operationId: put-account
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/AccountPatch"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Account"
          description: OK
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Account"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Create or change an account
      tags:
        - accounts
  /v1/accounts/{id}/credits:
    get:
      description: It reads the live counters that refuse requests.
      operationId: get-credits
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Credits"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Show an account's balances and top-ups
      tags:
        - accounts
    post:
      description: The same top-up again gives 200, and another with its id 409.
      operationId: add-credits
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewTopUp"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TopUp"
          description: OK
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TopUp"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Add prepaid credits
      tags:
        - accounts
  /v1/accounts/{id}/links:
    delete:
      operationId: revoke-links
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Revoke every link made so far to an account's page
      tags:
        - customers
    post:
      description: It ends when it expires, the account's links are revoked or the admin token changes.
      operationId: create-link
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewLink"
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Link"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Make a signed link to an account's page
      tags:
        - customers
  /v1/accounts/{id}/quota:
    get:
      description: It reads the live counters that refuse requests.
      operationId: get-quota
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: Show limits by key only for the key with this id.
          explode: false
          in: query
          name: key
          schema:
            description: Show limits by key only for the key with this id.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AccountQuota"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Show how an account stands against each limit
      tags:
        - usage
  /v1/accounts/{id}/statement:
    get:
      operationId: get-statement
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: "The month that the period starts in, as 2026-06. Default: the current period."
          explode: false
          in: query
          name: period
          schema:
            description: "The month that the period starts in, as 2026-06. Default: the current period."
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Statement"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Get a closed statement, or preview an open one
      tags:
        - billing
  /v1/accounts/{id}/statement/close:
    post:
      description: Closing it again gives the same statement.
      operationId: close-statement
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
        - description: The month that the period starts in, as 2026-06.
          explode: false
          in: query
          name: period
          required: true
          schema:
            description: The month that the period starts in, as 2026-06.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Statement"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Close an ended period ahead of close_after
      tags:
        - billing
  /v1/backup:
    post:
      operationId: backup
      responses:
        "200":
          content:
            application/octet-stream: {}
          description: The archive, which holds the hashing secret. A failure midway breaks the connection.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Download a backup
      tags:
        - upkeep
  /v1/check:
    post:
      operationId: check
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CheckRequest"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CheckResponse"
          description: Admitted.
          headers:
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The client's key is missing, unknown or revoked.
        "429":
          description: A limit refused. The body is the policy's refusal.
          headers:
            Retry-After:
              schema:
                type: string
            Weir-Request-Id:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Decide and meter one request
      tags:
        - enforcer
  /v1/events:
    post:
      description: Structured, binary or batch mode. The subject is the account. Of events with one source and id the first counts, so it is safe to send again. One bad event refuses its whole batch.
      operationId: send-events
      requestBody:
        content:
          application/cloudevents+json:
            schema:
              contentMediaType: application/octet-stream
              format: binary
              type: string
          application/cloudevents-batch+json:
            schema:
              items:
                type: object
              type: array
          application/json:
            schema:
              description: An event's data, with its attributes in ce- headers.
              type: object
      responses:
        "202":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AcceptedEvents"
          description: Accepted
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Report usage as CloudEvents
      tags:
        - events
  /v1/exports/focus:
    get:
      operationId: export-focus
      parameters:
        - description: "The month that periods start in, as 2026-06. Default: each account's current period."
          explode: false
          in: query
          name: period
          schema:
            description: "The month that periods start in, as 2026-06. Default: each account's current period."
            type: string
        - explode: false
          in: query
          name: format
          schema:
            default: csv
            enum:
              - csv
              - jsonl
              - parquet
            type: string
        - description: "Default: all accounts."
          explode: false
          in: query
          name: account
          schema:
            description: "Default: all accounts."
            type: string
        - description: Your company's name.
          explode: false
          in: query
          name: provider
          schema:
            default: Weir
            description: Your company's name.
            maxLength: 200
            type: string
        - description: Your product's name.
          explode: false
          in: query
          name: service
          schema:
            default: API
            description: Your product's name.
            maxLength: 200
            type: string
      responses:
        "200":
          content:
            application/jsonl: {}
            application/vnd.apache.parquet: {}
            text/csv; charset=utf-8: {}
          description: The file. A failure midway breaks the connection.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Export statements as FOCUS 1.2
      tags:
        - billing
  /v1/exports/quota:
    get:
      operationId: export-quota
      parameters:
        - description: "The month that periods start in, as 2026-06. Default: each account's current period."
          explode: false
          in: query
          name: period
          schema:
            description: "The month that periods start in, as 2026-06. Default: each account's current period."
            type: string
        - explode: false
          in: query
          name: format
          schema:
            default: csv
            enum:
              - csv
              - jsonl
              - parquet
            type: string
        - description: "Default: all accounts."
          explode: false
          in: query
          name: account
          schema:
            description: "Default: all accounts."
            type: string
      responses:
        "200":
          content:
            application/jsonl: {}
            application/vnd.apache.parquet: {}
            text/csv; charset=utf-8: {}
          description: The file. A failure midway breaks the connection.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Export the state of every quota
      tags:
        - billing
  /v1/exports/statements:
    get:
      operationId: export-statements
      parameters:
        - description: "The month that periods start in, as 2026-06. Default: each account's current period."
          explode: false
          in: query
          name: period
          schema:
            description: "The month that periods start in, as 2026-06. Default: each account's current period."
            type: string
        - explode: false
          in: query
          name: format
          schema:
            default: csv
            enum:
              - csv
              - jsonl
              - parquet
            type: string
        - description: "Default: all accounts."
          explode: false
          in: query
          name: account
          schema:
            description: "Default: all accounts."
            type: string
      responses:
        "200":
          content:
            application/jsonl: {}
            application/vnd.apache.parquet: {}
            text/csv; charset=utf-8: {}
          description: The file. A failure midway breaks the connection.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Export the lines of statements
      tags:
        - billing
  /v1/exports/usage:
    get:
      operationId: export-usage
      parameters:
        - description: "The month that periods start in, as 2026-06. Default: each account's current period."
          explode: false
          in: query
          name: period
          schema:
            description: "The month that periods start in, as 2026-06. Default: each account's current period."
            type: string
        - explode: false
          in: query
          name: format
          schema:
            default: csv
            enum:
              - csv
              - jsonl
              - parquet
            type: string
        - description: "Default: all accounts."
          explode: false
          in: query
          name: account
          schema:
            description: "Default: all accounts."
            type: string
        - description: "Default: one row for each account and meter."
          explode: false
          in: query
          name: window
          schema:
            description: "Default: one row for each account and meter."
            enum:
              - day
            type: string
      responses:
        "200":
          content:
            application/jsonl: {}
            application/vnd.apache.parquet: {}
            text/csv; charset=utf-8: {}
          description: The file. A failure midway breaks the connection.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Export each account's use of each meter
      tags:
        - billing
  /v1/forward-auth:
    get:
      operationId: forward-auth
      parameters:
        - in: header
          name: X-Forwarded-Method
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Uri
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Host
          schema:
            type: string
        - in: header
          name: X-Forwarded-For
          schema:
            type: string
      responses:
        "200":
          description: Admitted.
          headers:
            Weir-Account:
              schema:
                type: string
            Weir-Key-Id:
              schema:
                type: string
            Weir-Uri:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The client's key is missing, unknown or revoked.
        "429":
          description: A limit refused. The body is the policy's refusal.
          headers:
            Retry-After:
              schema:
                type: string
            Weir-Request-Id:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "501":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The route needs something that the gateway cannot supply.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Decide and meter one request for any gateway that relays a refusal
      tags:
        - enforcer
  /v1/forward-auth/caddy:
    get:
      operationId: forward-auth-caddy
      parameters:
        - in: header
          name: X-Forwarded-Method
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Uri
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Host
          schema:
            type: string
        - in: header
          name: X-Forwarded-For
          schema:
            type: string
        - description: The headers that the gateway keeps from the upstream, with commas.
          in: query
          name: strips
          schema:
            type: string
      responses:
        "200":
          description: Admitted.
          headers:
            Weir-Account:
              schema:
                type: string
            Weir-Key-Id:
              schema:
                type: string
            Weir-Uri:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The client's key is missing, unknown or revoked.
        "429":
          description: A limit refused. The body is the policy's refusal.
          headers:
            Retry-After:
              schema:
                type: string
            Weir-Request-Id:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "501":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The route needs something that the gateway cannot supply.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Decide and meter one request for Caddy
      tags:
        - enforcer
  /v1/forward-auth/nginx:
    get:
      operationId: forward-auth-nginx
      parameters:
        - in: header
          name: X-Forwarded-Method
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Uri
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Host
          schema:
            type: string
        - in: header
          name: X-Forwarded-For
          schema:
            type: string
        - description: The headers that the gateway keeps from the upstream, with commas.
          in: query
          name: strips
          schema:
            type: string
      responses:
        "200":
          description: Admitted.
          headers:
            Weir-Account:
              schema:
                type: string
            Weir-Key-Id:
              schema:
                type: string
            Weir-Uri:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "403":
          description: Not admitted.
          headers:
            Weir-Refusal:
              schema:
                type: string
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Decide and meter one request for nginx
      tags:
        - enforcer
  /v1/forward-auth/nginx/refusal:
    get:
      operationId: forward-auth-nginx-refusal
      parameters:
        - in: header
          name: Weir-Refusal
          required: true
          schema:
            type: string
      responses:
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The client's key is missing, unknown or revoked.
        "429":
          description: A limit refused. The body is the policy's refusal.
          headers:
            Retry-After:
              schema:
                type: string
            Weir-Request-Id:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Turn a Weir-Refusal into the client's response
      tags:
        - enforcer
  /v1/forward-auth/traefik:
    get:
      operationId: forward-auth-traefik
      parameters:
        - in: header
          name: X-Forwarded-Method
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Uri
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Host
          schema:
            type: string
        - in: header
          name: X-Forwarded-For
          schema:
            type: string
        - description: The headers that the gateway keeps from the upstream, with commas.
          in: query
          name: strips
          schema:
            type: string
      responses:
        "200":
          description: Admitted.
          headers:
            Weir-Account:
              schema:
                type: string
            Weir-Key-Id:
              schema:
                type: string
            Weir-Uri:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The client's key is missing, unknown or revoked.
        "429":
          description: A limit refused. The body is the policy's refusal.
          headers:
            Retry-After:
              schema:
                type: string
            Weir-Request-Id:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "501":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The route needs something that the gateway cannot supply.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Decide and meter one request for Traefik
      tags:
        - enforcer
  /v1/forward-auth/traefik-body:
    get:
      operationId: forward-auth-traefik-body
      parameters:
        - in: header
          name: X-Forwarded-Method
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Uri
          required: true
          schema:
            type: string
        - in: header
          name: X-Forwarded-Host
          schema:
            type: string
        - in: header
          name: X-Forwarded-For
          schema:
            type: string
        - description: The headers that the gateway keeps from the upstream, with commas.
          in: query
          name: strips
          schema:
            type: string
      responses:
        "200":
          description: Admitted.
          headers:
            Weir-Account:
              schema:
                type: string
            Weir-Key-Id:
              schema:
                type: string
            Weir-Uri:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "401":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The client's key is missing, unknown or revoked.
        "429":
          description: A limit refused. The body is the policy's refusal.
          headers:
            Retry-After:
              schema:
                type: string
            Weir-Request-Id:
              schema:
                type: string
            X-RateLimit-Limit:
              schema:
                type: string
            X-RateLimit-Remaining:
              schema:
                type: string
            X-RateLimit-Reset:
              schema:
                type: string
        "501":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The route needs something that the gateway cannot supply.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Decide and meter one request for Traefik with forwardBody
      tags:
        - enforcer
  /v1/keys:
    get:
      operationId: list-keys
      parameters:
        - explode: false
          in: query
          name: account
          schema:
            type: string
        - description: The previous page's next.
          explode: false
          in: query
          name: after
          schema:
            description: The previous page's next.
            type: string
        - explode: false
          in: query
          name: limit
          schema:
            default: 1000
            format: int64
            maximum: 10000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/KeyPage"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List keys in order of id
      tags:
        - keys
    post:
      description: A secret that the account already has gives the existing key. Another account's, or a revoked one, gives 409.
      operationId: create-key
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewKey"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/IssuedKey"
          description: OK
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/IssuedKey"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Create a key
      tags:
        - keys
  /v1/keys/import:
    post:
      description: Every row is checked before any is stored. It is safe to send again.
      operationId: import-keys
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/KeyImport"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Imported"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Import keys
      tags:
        - keys
  /v1/keys/{id}:
    delete:
      operationId: revoke-key
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      responses:
        "204":
          description: No Content
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Revoke a key for good
      tags:
        - keys
  /v1/keys/{id}/rotate:
    post:
      description: The new key shares the old one's per-key limits.
      operationId: rotate-key
      parameters:
        - in: path
          name: id
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Rotation"
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/IssuedKey"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Replace a key
      tags:
        - keys
  /v1/me:
    get:
      operationId: get-me
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Customer"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - keyOrLink: []
      summary: Get the caller's account
      tags:
        - customers
  /v1/me/quota:
    get:
      operationId: get-me-quota
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AccountQuota"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - keyOrLink: []
      summary: Show how the caller's account stands against each limit
      tags:
        - customers
  /v1/me/statement:
    get:
      operationId: get-me-statement
      parameters:
        - description: "The month that the period starts in, as 2026-06. Default: the current period."
          explode: false
          in: query
          name: period
          schema:
            description: "The month that the period starts in, as 2026-06. Default: the current period."
            maxLength: 20
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Statement"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - keyOrLink: []
      summary: Get one of the caller's statements, with a link
      tags:
        - customers
  /v1/me/usage:
    get:
      operationId: get-me-usage
      parameters:
        - description: requests, refused, cu, or a meter that the account's plan prices.
          explode: false
          in: query
          name: meter
          schema:
            default: requests
            description: requests, refused, cu, or a meter that the account's plan prices.
            maxLength: 200
            type: string
        - description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
          explode: false
          in: query
          name: from
          schema:
            description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
            type: string
        - description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
          explode: false
          in: query
          name: to
          schema:
            description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
            type: string
        - description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
          explode: false
          in: query
          name: tz
          schema:
            description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
            type: string
        - description: "minute, hour, day or month. Default: one row for each group."
          explode: false
          in: query
          name: window
          schema:
            description: "minute, hour, day or month. Default: one row for each group."
            type: string
        - explode: false
          in: query
          name: group_by
          schema:
            items:
              enum:
                - key
                - route
                - method
                - call
                - status
                - limit
              type: string
            maxItems: 2
            type:
              - array
              - "null"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Usage"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - keyOrLink: []
      summary: Query one of the caller's meters
      tags:
        - customers
  /v1/meters:
    get:
      operationId: list-meters
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/MeterList"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List the meters, and the types of event that none reads
      tags:
        - usage
  /v1/pipeline:
    get:
      operationId: get-pipeline
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Pipeline"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List the edges, and show how far the ledger is behind
      tags:
        - dashboard
  /v1/plans:
    get:
      operationId: list-plans
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PlanList"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List the plans and their limits
      tags:
        - dashboard
  /v1/policy:
    get:
      operationId: get-policy
      parameters:
        - description: "Default: the one in force."
          explode: false
          in: query
          name: version
          schema:
            description: "Default: the one in force."
            format: int64
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/yaml:
              schema:
                type: string
          description: OK
          headers:
            Content-Type:
              schema:
                type: string
            Weir-Policy-Version:
              schema:
                format: int64
                type: integer
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Get the policy as it was given
      tags:
        - policy
    put:
      description: A bad one, or one that drops a plan in use, is refused and the old one stays.
      operationId: put-policy
      requestBody:
        content:
          application/yaml:
            schema:
              contentMediaType: application/octet-stream
              format: binary
              type: string
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AppliedPolicy"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Put a policy in force
      tags:
        - policy
  /v1/push/stripe:
    post:
      operationId: push-stripe
      parameters:
        - description: Say what would be sent, and send nothing.
          explode: false
          in: query
          name: dry_run
          schema:
            description: Say what would be sent, and send nothing.
            type: boolean
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/PushReport"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Send Stripe the usage that it lacks
      tags:
        - billing
  /v1/quotas:
    get:
      operationId: list-quotas
      parameters:
        - description: The share of its limit that a quota must have reached.
          explode: false
          in: query
          name: above
          schema:
            default: 0.8
            description: The share of its limit that a quota must have reached.
            format: double
            maximum: 1000
            minimum: 0
            type: number
        - description: The most quotas to list.
          explode: false
          in: query
          name: limit
          schema:
            default: 100
            description: The most quotas to list.
            format: int64
            maximum: 10000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/NearQuotas"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List the quotas that are near their limit
      tags:
        - usage
  /v1/rebuild:
    post:
      description: "The answer is JSON Lines: progress, and then the findings or an error."
      operationId: rebuild
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/UpkeepOptions"
        required: true
      responses:
        "200":
          content:
            application/jsonl:
              schema:
                $ref: "#/components/schemas/UpkeepLine"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Derive rollups and live counters from raw events again
      tags:
        - upkeep
  /v1/replay:
    post:
      description: "It changes nothing. The answer is JSON Lines: progress, and then the report or an error."
      operationId: replay
      parameters:
        - description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
          explode: false
          in: query
          name: from
          schema:
            description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
            type: string
        - description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
          explode: false
          in: query
          name: to
          schema:
            description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
            type: string
        - description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
          explode: false
          in: query
          name: tz
          schema:
            description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
            type: string
      requestBody:
        content:
          application/yaml:
            schema:
              contentMediaType: application/octet-stream
              format: binary
              type: string
        required: true
      responses:
        "200":
          content:
            application/jsonl:
              schema:
                $ref: "#/components/schemas/ReplayLine"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Run recorded traffic through a proposed policy
      tags:
        - usage
  /v1/requests:
    get:
      description: Each comes with the reason for its outcome.
      operationId: list-requests
      parameters:
        - description: A request's id. With no from or to, it is looked for at any time.
          explode: false
          in: query
          name: id
          schema:
            description: A request's id. With no from or to, it is looked for at any time.
            maxLength: 64
            type: string
        - explode: false
          in: query
          name: account
          schema:
            maxLength: 200
            type: string
        - description: A key's id.
          explode: false
          in: query
          name: key
          schema:
            description: A key's id.
            maxLength: 200
            type: string
        - description: A pattern, as the policy has it.
          explode: false
          in: query
          name: route
          schema:
            description: A pattern, as the policy has it.
            maxLength: 1024
            type: string
        - explode: false
          in: query
          name: status
          schema:
            format: int32
            maximum: 599
            minimum: 100
            type: integer
        - explode: false
          in: query
          name: outcome
          schema:
            enum:
              - admitted
              - refused
              - rejected
              - continued
            type: string
        - description: The limit that refused, or the shadow limit that would have.
          explode: false
          in: query
          name: refused_by
          schema:
            description: The limit that refused, or the shadow limit that would have.
            maxLength: 64
            type: string
        - description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
          explode: false
          in: query
          name: from
          schema:
            description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
            type: string
        - description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
          explode: false
          in: query
          name: to
          schema:
            description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
            type: string
        - description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
          explode: false
          in: query
          name: tz
          schema:
            description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
            type: string
        - description: The most requests on a page.
          explode: false
          in: query
          name: limit
          schema:
            default: 100
            description: The most requests on a page.
            format: int64
            maximum: 1000
            minimum: 1
            type: integer
        - description: The next of the page before.
          explode: false
          in: query
          name: after
          schema:
            description: The next of the page before.
            maxLength: 100
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/RequestPage"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Search the recorded requests
      tags:
        - usage
  /v1/session:
    delete:
      operationId: log-out
      responses:
        "204":
          description: No Content
          headers:
            Set-Cookie:
              schema:
                type: string
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - {}
      summary: Remove the session's cookie
      tags:
        - dashboard
    post:
      operationId: log-in
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Login"
        required: true
      responses:
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Session"
          description: Created
          headers:
            Set-Cookie:
              schema:
                type: string
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - {}
      summary: Log in to the dashboard
      tags:
        - dashboard
  /v1/settle:
    post:
      operationId: settle
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/SettleRequest"
        required: true
      responses:
        "204":
          description: Settled, now or before.
        "410":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The ticket's time ran out.
        "421":
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: The ticket is another enforcer's.
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - checkToken: []
      summary: Give a checked request its status and cost
      tags:
        - enforcer
  /v1/usage:
    get:
      description: Counts and sums of 0 are left out, but a query with no window and no group has its one row.
      operationId: get-usage
      parameters:
        - description: A meter of the policy, or requests (admitted), refused, cu (billed), shadowed, latency_p50, latency_p95, latency_p99 or outside_events.
          explode: false
          in: query
          name: meter
          schema:
            default: requests
            description: A meter of the policy, or requests (admitted), refused, cu (billed), shadowed, latency_p50, latency_p95, latency_p99 or outside_events.
            type: string
        - description: "Default: all accounts."
          explode: false
          in: query
          name: account
          schema:
            description: "Default: all accounts."
            type: string
        - description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
          explode: false
          in: query
          name: from
          schema:
            description: "RFC 3339, or a date in tz. Default: the start of the billing period that the range ends in."
            type: string
        - description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
          explode: false
          in: query
          name: to
          schema:
            description: "Excluded. RFC 3339, or a date in tz. Default: the end of the current billing period."
            type: string
        - description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
          explode: false
          in: query
          name: tz
          schema:
            description: "An IANA zone, for dates and windows. Default: the account's, else UTC."
            type: string
        - description: "minute, hour, day or month. Default: one row for each group."
          explode: false
          in: query
          name: window
          schema:
            description: "minute, hour, day or month. Default: one row for each group."
            type: string
        - description: "Dimensions, repeated or with commas: account, key, plan, route, method, call, status, limit, or the fields of the meter's group_by."
          explode: true
          in: query
          name: group_by
          schema:
            description: "Dimensions, repeated or with commas: account, key, plan, route, method, call, status, limit, or the fields of the meter's group_by."
            items:
              type: string
            type:
              - array
              - "null"
        - description: DIMENSION:VALUE. Repeat it to accept more values, or to narrow by more dimensions.
          explode: true
          in: query
          name: filter
          schema:
            description: DIMENSION:VALUE. Repeat it to accept more values, or to narrow by more dimensions.
            items:
              type: string
            type:
              - array
              - "null"
        - description: "Only this many groups: those with the highest values over the whole range. It takes neither limit nor after."
          explode: false
          in: query
          name: top
          schema:
            description: "Only this many groups: those with the highest values over the whole range. It takes neither limit nor after."
            format: int64
            maximum: 100000
            minimum: 0
            type: integer
        - description: "Rows in a page. Default: one page, and an error past 100,000 rows."
          explode: false
          in: query
          name: limit
          schema:
            description: "Rows in a page. Default: one page, and an error past 100,000 rows."
            format: int64
            maximum: 50000
            minimum: 0
            type: integer
        - description: The previous page's next.
          explode: false
          in: query
          name: after
          schema:
            description: The previous page's next.
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Usage"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: Query one meter
      tags:
        - usage
  /v1/verify:
    post:
      description: "The answer is JSON Lines: progress, and then the findings or an error."
      operationId: verify
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/UpkeepOptions"
        required: true
      responses:
        "200":
          content:
            application/jsonl:
              schema:
                $ref: "#/components/schemas/UpkeepLine"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Compare rollups and live counters with raw events
      tags:
        - upkeep
  /v1/voids:
    get:
      operationId: list-voids
      parameters:
        - explode: false
          in: query
          name: account
          schema:
            maxLength: 200
            type: string
        - description: The previous page's next.
          explode: false
          in: query
          name: after
          schema:
            description: The previous page's next.
            type: string
        - explode: false
          in: query
          name: limit
          schema:
            default: 1000
            format: int64
            maximum: 10000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/VoidPage"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List voids
      tags:
        - events
    post:
      description: It gives quota back, and is safe to send again. The status is 202 if the ledger takes more than 30 s.
      operationId: void
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewVoid"
        required: true
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Void"
          description: OK
        "201":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Void"
          description: Created
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      summary: Cancel an event, or an account's usage in a range
      tags:
        - events
  /v1/webhooks:
    get:
      operationId: list-webhooks
      parameters:
        - description: The previous page's next.
          explode: false
          in: query
          name: after
          schema:
            description: The previous page's next.
            format: int64
            minimum: 0
            type: integer
        - explode: false
          in: query
          name: limit
          schema:
            default: 100
            format: int64
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Webhooks"
          description: OK
        default:
          content:
            application/problem+json:
              schema:
                $ref: "#/components/schemas/ErrorModel"
          description: Error
      security:
        - adminToken: []
        - readToken: []
      summary: List the webhooks that were given up, and count those that wait
      tags:
        - billing
security:
  - adminToken: []
