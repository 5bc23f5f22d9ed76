CREATE TABLE positions (
  partition integer PRIMARY KEY,
  epoch bigint NOT NULL,
  position bytea NOT NULL DEFAULT ''
);

-- An epoch guards one partition, so no row may belong to two.
CREATE TABLE totals (
  account text,
  partition integer,
  cents bigint NOT NULL,
  count bigint NOT NULL,
  PRIMARY KEY (account, partition)
);
