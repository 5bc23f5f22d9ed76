CREATE TABLE positions (
  partition integer PRIMARY KEY,
  epoch bigint NOT NULL,
  position bytea NOT NULL DEFAULT ''
);

-- An epoch guards one partition, so no row may belong to two.
CREATE TABLE totals (
  -- As convert_from collates, or its look-ups could not use the index.
  account text COLLATE "C",
  partition integer,
  cents bigint NOT NULL,
  count bigint NOT NULL,
  PRIMARY KEY (account, partition)
);
