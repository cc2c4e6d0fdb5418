ALTER TABLE agent_decisions ADD COLUMN round INTEGER;
ALTER TABLE agent_decisions ADD COLUMN source TEXT;
ALTER TABLE agent_decisions ADD COLUMN error TEXT;
ALTER TABLE agent_decisions ADD COLUMN recipe TEXT;
ALTER TABLE agent_decisions ADD COLUMN calls INTEGER;
ALTER TABLE agent_decisions ADD COLUMN prompt_tokens INTEGER;
ALTER TABLE agent_decisions ADD COLUMN completion_tokens INTEGER;
ALTER TABLE agent_decisions ADD COLUMN prompt TEXT;
ALTER TABLE agent_decisions ADD COLUMN reply TEXT;
ALTER TABLE micro_results ADD COLUMN round INTEGER;
ALTER TABLE micro_results ADD COLUMN outcome TEXT;
ALTER TABLE micro_results ADD COLUMN seconds REAL;
ALTER TABLE micro_results ADD COLUMN finds INTEGER;
ALTER TABLE micro_results ADD COLUMN crashes INTEGER;
ALTER TABLE micro_results ADD COLUMN hangs INTEGER;
ALTER TABLE micro_results ADD COLUMN error TEXT;
CREATE TABLE agent_memory (
    campaign_id TEXT NOT NULL,
    created_ts REAL NOT NULL,
    target TEXT NOT NULL,
    kind TEXT NOT NULL,
    recipe TEXT NOT NULL,
    text TEXT NOT NULL
);
