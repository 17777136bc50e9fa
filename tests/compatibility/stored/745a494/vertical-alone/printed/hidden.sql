CASE
  WHEN "age" <= 35 THEN CASE
    WHEN "plan" = 'basic' THEN 'left'
    WHEN "plan" = 'gold' THEN 'stayed'
    WHEN "plan" = 'silver' THEN 'left'
  END
  WHEN "age" > 35 THEN 'stayed'
END
