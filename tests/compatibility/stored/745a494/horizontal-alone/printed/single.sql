CASE
  WHEN "joined" <= '2021-04-15 00:00:00' THEN CASE
    WHEN "spend" <= 6.25e0 THEN 'paused'
    WHEN "spend" > 6.25e0 THEN 'stayed'
  END
  WHEN "joined" > '2021-04-15 00:00:00' THEN CASE
    WHEN "age" <= 45 THEN 'left'
    WHEN "age" > 45 THEN CASE
      WHEN "spend" <= 5 THEN 'left'
      WHEN "spend" > 5 THEN 'paused'
    END
  END
END
