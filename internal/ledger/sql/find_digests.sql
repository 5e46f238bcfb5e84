-- Reads the projection "digests". A repeat of a row differs in none of these columns, so FINAL is not needed.
SELECT digest, digest_rest, time, boot, batch, position FROM outside_rows WHERE digest IN wanted
