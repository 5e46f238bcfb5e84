components:
  schemas:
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
    Usage:
      additionalProperties: false
      properties:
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
  securitySchemes:
    adminToken:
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
  /v1/usage:
    get:
      description: Rows whose value is 0 are left out, but a query with no window and no group has its one row.
      operationId: get-usage
      parameters:
        - description: requests (admitted), refused, cu (billed) or shadowed.
          explode: false
          in: query
          name: meter
          schema:
            default: requests
            description: requests (admitted), refused, cu (billed) or shadowed.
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
        - description: "Dimensions, repeated or with commas: account, key, plan, route, method, call, status, limit."
          explode: true
          in: query
          name: group_by
          schema:
            description: "Dimensions, repeated or with commas: account, key, plan, route, method, call, status, limit."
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
      summary: Query one meter
      tags:
        - usage
security:
  - adminToken: []
