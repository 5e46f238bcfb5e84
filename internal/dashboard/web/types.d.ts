// The parts of schemas/openapi.yaml that the pages read.

type Query = Record<string, string | number | undefined>;
type Child = Node | string | false | null | undefined | Child[];

interface Session { role: "admin" | "read"; expires: string; proof: string }
interface UsageRow { start: string; end: string; group: Record<string, string>; value: string }
interface Account { id: string; created: string; plan: string; timezone: string; anchor?: string; overrides: Record<string, string> }
interface Customer { account: string; plan?: string; timezone: string; created?: string; meters: string[]; expires?: string }
interface Key { id: string; account: string; status: "active" | "expiring" | "expired" | "revoked"; created: string; ends?: string; secret?: string }
interface Plan { name: string; limits: { name: string; unit: string; per?: string; max: string }[] }
interface Pipeline { reconciler: boolean; edges: { id: string; silence?: string; away: boolean }[]; log_lag: string; outside_lag: string }

interface Standing {
  account: string; name: string; unit: string; per?: string; by: string[]; key?: string; shadow?: boolean;
  limit: string; used?: string; remaining?: string; share?: string; reset?: string; runs_out?: string;
}

interface Quota { limits: Standing[]; keys_left_out?: number }

interface Recorded {
  time: string; id?: string; account?: string; key?: string; plan?: string; method: string; route?: string; call?: string;
  outcome: "admitted" | "refused" | "rejected"; status: number; limit?: string; cu: string; duration: string;
  fields?: Record<string, string>; why: string;
}

interface Step { up_to?: string; quantity: string; size?: string; unit: string; flat?: string; amount: string }

interface Line {
  kind: "base" | "usage" | "adjustment" | "unpriced" | "prepaid"; description: string; period: string; start: string; end: string;
  quantity?: string; included?: string; prepaid?: string; share?: string; tiers?: Step[]; billed?: string; recomputed?: Line[]; currency?: string; amount: string;
}

interface Statement {
  period: string; status: "open" | "closed"; start: string; end: string; closed_at?: string;
  currency: string; lines: Line[]; total: string; other_totals?: Record<string, string>;
}
