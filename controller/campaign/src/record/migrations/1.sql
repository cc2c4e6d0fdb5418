CREATE TABLE runs (
    run_id TEXT PRIMARY KEY,
    campaign_id TEXT NOT NULL,
    resumed INTEGER NOT NULL,
    started_ts REAL NOT NULL,
    ended_ts REAL,
    metadata TEXT
);
CREATE TABLE telemetry (
    campaign_id TEXT NOT NULL,
    ts REAL NOT NULL,
    elapsed_sec REAL NOT NULL,
    execs_done INTEGER NOT NULL,
    execs_per_sec REAL,
    paths_total INTEGER NOT NULL,
    edges_found INTEGER NOT NULL,
    total_edges INTEGER NOT NULL,
    bitmap_cvg REAL,
    unique_crashes INTEGER NOT NULL,
    unique_hangs INTEGER NOT NULL,
    our_execs INTEGER NOT NULL,
    our_finds INTEGER NOT NULL,
    stage_share REAL
);
CREATE TABLE plateaus (
    campaign_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    began_ts REAL NOT NULL,
    elapsed_sec REAL NOT NULL,
    window_sec REAL NOT NULL,
    execs_done INTEGER NOT NULL,
    edges_found INTEGER NOT NULL,
    ended_ts REAL,
    edges_at_end INTEGER
);
CREATE TABLE events (
    campaign_id TEXT NOT NULL,
    ts REAL NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE TABLE recipe_yields (
    campaign_id TEXT NOT NULL,
    recipe TEXT NOT NULL,
    operator TEXT NOT NULL,
    execs INTEGER NOT NULL,
    finds INTEGER NOT NULL,
    edge_finds INTEGER NOT NULL,
    faults INTEGER NOT NULL,
    PRIMARY KEY (campaign_id, recipe, operator)
);
CREATE TABLE recipes_seen (
    campaign_id TEXT NOT NULL,
    recipe TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    first_seen_ms INTEGER NOT NULL,
    PRIMARY KEY (campaign_id, recipe, content_hash)
);
CREATE TABLE agent_decisions (
    campaign_id TEXT NOT NULL,
    created_ts REAL NOT NULL,
    agent TEXT NOT NULL,
    schema_valid INTEGER NOT NULL,
    fallback_used INTEGER NOT NULL,
    latency_ms INTEGER NOT NULL
);
CREATE TABLE micro_results (
    campaign_id TEXT NOT NULL,
    created_ts REAL NOT NULL,
    recipe TEXT NOT NULL,
    execs_done INTEGER NOT NULL,
    new_edges INTEGER NOT NULL,
    promoted INTEGER NOT NULL
);
