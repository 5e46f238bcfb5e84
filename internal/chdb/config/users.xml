<clickhouse>
    <profiles>
        <default>
            <!-- How many seconds an idle connection takes to notice that the engine is stopping. -->
            <poll_interval>1</poll_interval>
        </default>
        <locked>
            <readonly>1</readonly>
            <max_sessions_for_user>1</max_sessions_for_user>
        </locked>
    </profiles>
    <quotas>
        <default/>
    </quotas>
    <users>
        <!-- The prompt runs as this user, which cannot have a password. It holds the one session, so no client gets in. -->
        <default>
            <no_password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>locked</profile>
            <quota>default</quota>
            <grants>
                <query>GRANT SYSTEM LISTEN ON *.*</query>
            </grants>
        </default>
        <weir>
            <password_sha256_hex>{{.PasswordHash}}</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
            <quota>default</quota>
        </weir>
    </users>
</clickhouse>
