package api

import (
	"cmp"
	"context"
	"net/url"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// MemberBatchSize is the most members that one batch call takes.
const MemberBatchSize = 200

var listAllMembers = elb.get("ListAllMembers", elbPath+"members")

// EachMember visits the members of all pools, some perhaps twice. A member does not name its pool.
func (c *Client) EachMember(ctx context.Context, visit func(model.Member)) error {
	_, err := inScope(ctx, c, listAllMembers, "members", func(r call) ([]model.Member, error) {
		return nil, withRestarts(func() error { return walk(ctx, c, r, "members", model.Member.Key, visit) })
	})
	return err
}

// MembersByBalancer lists the members of these load balancers' pools. Some clouds ignore the filter.
func (c *Client) MembersByBalancer(ctx context.Context, ids []string) ([]model.Member, error) {
	r := listAllMembers
	r.query = url.Values{"loadbalancer_id": ids}
	return list(ctx, c, r, "members", model.Member.Key)
}

const membersPath = elbPath + "pools/{}/members"

// Members lists the members of one pool.
func (c *Client) Members(ctx context.Context, poolID string) ([]model.Member, error) {
	r := elb.get("ListMembers", membersPath, poolID)
	return list(ctx, c, r, "members", model.Member.Key)
}

// CreateMember adds one member to a pool.
func (c *Client) CreateMember(ctx context.Context, poolID string, f model.MemberFields) (model.Member, error) {
	r := elb.post("CreateMember", membersPath, poolID)
	return one[model.Member](ctx, c, r, "member", f)
}

// UpdateMember changes the member that f.ID names.
func (c *Client) UpdateMember(ctx context.Context, poolID string, f model.MemberFields) error {
	r := elb.put("UpdateMember", membersPath+"/{}", poolID, f.ID)
	f.ID = ""
	_, err := one[model.Member](ctx, c, r, "member", f)
	return err
}

// DeleteMember removes the member that f.ID names.
func (c *Client) DeleteMember(ctx context.Context, poolID string, f model.MemberFields) error {
	r := elb.delete("DeleteMember", membersPath+"/{}", poolID, f.ID)
	return c.do(ctx, r, nil, nil)
}

// Batch is one of the calls that change many members at once. Not every cloud offers them.
type Batch struct{ op, path string }

// The batch calls.
var (
	BatchAdd    = Batch{"BatchCreateMembers", "batch-add"}
	BatchUpdate = Batch{"BatchUpdateMembers", "batch-update"}
	BatchDelete = Batch{"BatchDeleteMembers", "batch-delete"}
)

// BatchResult is the outcome for one member of a batch.
type BatchResult struct {
	model.Member
	// Result is "successful", "existed" or "not found".
	Result string `json:"ret_status"`
}

// BatchMembers changes up to [MemberBatchSize] members. The caller checks each result.
func (c *Client) BatchMembers(ctx context.Context, batch Batch, poolID string, members []model.MemberFields) ([]BatchResult, error) {
	r := elb.post(batch.op, membersPath+"/"+batch.path, poolID)
	results, err := one[[]BatchResult](ctx, c, r, "members", members)
	if batch == BatchUpdate {
		// This call returns the updated members without ret_status.
		for i := range results {
			results[i].Result = cmp.Or(results[i].Result, "successful")
		}
	}
	return results, err
}
