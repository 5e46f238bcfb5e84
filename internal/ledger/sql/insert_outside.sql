INSERT INTO outside_rows (time, boot, batch, position, digest, digest_rest, source, id, type, account, received, field_name, field_value)
