CASE WHEN (0.734619140625e0
+ CASE
    WHEN "age" > 40 THEN CASE
      WHEN "joined" > '2021-05-15 00:00:00' THEN 0
      ELSE 0.236572265625e0
    END
    WHEN "joined" <= '2021-03-16 00:00:00' THEN 0
    ELSE -0.22265625e0
  END
+ CASE
    WHEN "spend" <= 5 THEN CASE
      WHEN "plan" = 'gold' THEN 0
      ELSE -0.224609375e0
    END
    WHEN "age" <= 30 THEN -0.0224609375e0
    ELSE 0.23828125e0
  END
+ CASE
    WHEN "age" > 50 THEN CASE
      WHEN "plan" = 'basic' THEN -0.03125e0
      ELSE 0.163818359375e0
    END
    WHEN "age" > 35 THEN -0.025146484375e0
    ELSE -0.27783203125e0
  END) > 0 THEN 'stayed' ELSE 'left' END
