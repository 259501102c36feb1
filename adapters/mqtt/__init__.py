"""MQTT 5: publishes at QoS 1, and hears what arrives on subscribed topics."""
