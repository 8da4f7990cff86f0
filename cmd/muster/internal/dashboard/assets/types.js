// @ts-check
// The replies of the Go side, field for field. Durations are in seconds. A `key` is a name in a form that can be sent back.

/**
 * @typedef {Record<'waiting' | 'running' | 'succeeded' | 'failed' | 'cancelled' | 'skipped', number>} Counts
 * @typedef {{id: number, name: string, state: string, reason: string, submitter: string, submitted: string, ended: boolean,
 *   counts: Counts, elapsed: number, rate: number, left: number, startsIn?: number, stopping: boolean, paused: boolean,
 *   obstacle?: Wait}} Workflow
 * @typedef {{rows: Workflow[], next: string, searching: boolean, total: number, atLeast: boolean}} WorkflowPage
 *
 * @typedef {{generation: number, standing: string, cause: string}} Gang
 * @typedef {{key: string, name: string, state: string, reason: string, command: string, counts: Counts, gang?: Gang}} Step
 * @typedef {{key: string, name: string, state: string, counts: Counts, column: number, row: number, gang?: Gang}} GraphNode
 * @typedef {{cause: string, count: number, examples: {key: string, step: string, index: number}[]}} Cause
 * @typedef {{step: string, jobs: number, reason: string, impossible: boolean}} Wait
 * @typedef {{nodes: GraphNode[], edges: [number, number][], causes: Cause[], moreCauses: number, waits: Wait[],
 *   moreWaits: boolean, steps: Step[], matches: number, allSteps: number, next: number}} Overview
 *
 * @typedef {{id: string, number: number, worker: string, outcome: string, exitCode: number | null, error: string,
 *   started?: string, seconds: number, peakMemory: number, logBytes: number}} Attempt
 * @typedef {{key: string, step: string, index: number, state: string, error: string, item: string, tries: number,
 *   reused: boolean, why: string, params?: {name: string, value: string}[], attempts: Attempt[], standing: string, meanwhile: string}} Job
 * @typedef {{files: {path: string, hash: string, size: number, link: string}[], more: boolean}} FileList
 * @typedef {Job & {reasons: string[], startsAt?: string, done: number | null, inputs: FileList, outputs: FileList,
 *   invocation: {command: string, function: string, cwd: string, note: string} | null}} JobDetail
 * @typedef {Job & {workflow: number, lost: number}} JobRow
 * @typedef {{rows: JobRow[], next: string, searching: boolean, worker: string, number: string, unsearchable: boolean}} JobPage
 * @typedef {{from: number, next: number, pieces: {stderr: boolean, data: string}[], trouble: string, again: boolean}} LogTail
 *
 * @typedef {{svg: string, from: number, to: number, latest: number, earlier: boolean, since?: string, crowded: boolean,
 *   partial: boolean, workers: string}} Drawing
 *
 * @typedef {{key: string, name: string, counts: Counts, reused: number, slowAfter: number}} GridColumn
 * @typedef {{standing: string, seconds: number, slow: boolean, error: string}} GridCell
 * @typedef {{index: number, item: string, cells: (GridCell | null)[]}} GridRow
 * @typedef {{pipelines: GridColumn[], columns: GridColumn[], allColumns: number, items: number, rows: GridRow[], next: number}} Grid
 *
 * @typedef {{buckets: [low: number, high: number, jobs: number][], median: number, p95: number, max: number,
 *   asked: {name: string, value: number}[]}} Histogram
 * @typedef {{key: string, name: string, jobs: number, time: Histogram, memory: Histogram, timedOut: number, outOfMemory: number}} StepUsage
 * @typedef {{steps: StepUsage[], next: number, trouble: string}} UsagePage
 *
 * @typedef {{name: string, cron: string, zone: string, summary: string, next?: string, paused: boolean, runs: number,
 *   last: {workflow: number, due: string, state: string} | null, skipped: string}} Schedule
 * @typedef {{key: string, count: number, window: number, used: number, waiting: number}} Limit
 * @typedef {{schedules: Section<Schedule>, next: string, delayed: Section<Workflow>, limits: Section<Limit>}} Timetable
 *
 * @typedef {[used: number, capacity: number]} Share
 * @typedef {{jobs: number, cpus: Share, memory: Share, gpus: Share}} Load
 * @typedef {{key: string, name: string, state: string, draining: boolean, quality: number, labels: string[], load: Load,
 *   obstacle: string, lowQuality: boolean, offlineAt?: string}} Worker
 * @typedef {{address: string, leader: boolean, voter: boolean, reachable: boolean, lag: number | null, problem: string}} Server
 * @typedef {{servers: Server[], workers: Worker[], next: number, leaderless: boolean, known: number, online: number,
 *   taking: number, load: Load}} Pool
 */

/** @template Row @typedef {{rows: Row[], more: boolean, trouble: string}} Section */

/**
 * A view's content at one moment. `shown` runs once the content is in the document. Content that is `perishable` says
 * who is well, so it is not left on the screen when the connection is lost.
 * @typedef {{title: string, content: import('./dom.js').Child, shown?: () => void, perishable?: boolean, leaderless?: boolean}} Frame
 */

export {};
