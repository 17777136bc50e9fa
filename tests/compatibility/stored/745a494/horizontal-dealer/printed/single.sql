CASE
  WHEN "age" <= 35 THEN CASE
    WHEN "plan" = 'basic' THEN 'left'
    WHEN "plan" = 'gold' THEN 'stayed'
    WHEN "plan" = 'silver' THEN 'left'
  END
  WHEN "age" > 35 THEN CASE
    WHEN "spend" <= 5 THEN CASE
      WHEN "joined" <= '2021-04-15 00:00:00' THEN 'stayed'
      WHEN "joined" > '2021-04-15 00:00:00' THEN 'left'
    END
    WHEN "spend" > 5 THEN 'stayed'
  END
END
